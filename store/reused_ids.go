package store

// IDReused reports whether an agent has given a task's id to a later task of
// another caller or context. It reads every later task at that agent.
func (q Queries) IDReused(task *Task) (bool, error) {
	var later []string
	err := q.orm.Table("tasks").Where("agent_id = ? AND id > ? AND agent_task_id = ?", task.AgentID, task.ID, task.AgentTaskID).
		Where("(caller <> ? OR context_id <> ?)", task.Caller, task.Context()).Limit(1).Pluck("id", &later).Error
	return len(later) > 0, err
}
