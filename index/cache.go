package index

import (
	"strings"
	"sync"
)

// entryCost is what a key and its map entry are counted as.
const entryCost = 16

// cache remembers values up to a total cost, and then starts again. Each is
// large enough that nothing finer would pay.
type cache[V any] struct {
	mu             sync.RWMutex
	entries        map[string]entry[V]
	cost, capacity int
}

type entry[V any] struct {
	value V
	cost  int
}

func (c *cache[V]) lookUp(key string) (V, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	found, ok := c.entries[key]
	return found.value, ok
}

func (c *cache[V]) put(key string, value V, cost int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	cost += entryCost
	if c.cost += cost - c.entries[key].cost; c.entries == nil || c.cost > c.capacity {
		c.entries, c.cost = map[string]entry[V]{}, cost
	}
	// A key is often part of a request, which must not be kept alive.
	c.entries[strings.Clone(key)] = entry[V]{value, cost}
}

func (c *cache[V]) get(key string, load func() (value V, cost int, err error)) (V, error) {
	if value, ok := c.lookUp(key); ok {
		return value, nil
	}
	value, cost, err := load()
	if err == nil {
		c.put(key, value, cost)
	}
	return value, err
}
