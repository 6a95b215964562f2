package web_test

import (
	"bytes"
	"mime/multipart"
	"net/http"
	"strings"
	"testing"

	"a2aregistry/internal/demo/sample"
	"a2aregistry/internal/testkit"
)

func TestAMessageIsRoutedSentOnceAndItsPauseAnswered(t *testing.T) {
	r := testkit.Start(t)
	publisher := testkit.NewPublisher(t, "Ledger", "Reconcile supplier invoices")
	r.Add(t, publisher.URL)
	p := signedIn(t, r, r.Token(t, "ada"))
	form := []string{"text", "reconcile supplier invoices and ask", "message", p.get("/try").field("message")}

	p.post("/try", append(form, "preview", "")...).want(http.StatusOK, "Nothing was sent", "Ledger")
	p.post("/try", "text", "juggle zebras", "message", "2").want(http.StatusNotFound, ">juggle zebras</textarea>")
	p.post("/try", append(form, "data", "{oops")...).want(http.StatusUnprocessableEntity, "not JSON", ">{oops</textarea>")
	task := p.post("/try", form...).url.Path
	p.post("/try", form...).at(task) // a double click
	if sent := len(publisher.Received()); sent != 1 {
		t.Fatalf("the agent got %d messages", sent)
	}

	question := p.await(task, "The agent has a question").want(http.StatusOK, "Which one?")
	p.get("/tasks?state=input-required").want(http.StatusOK, task)
	p.post(task, "message", "3").want(http.StatusUnprocessableEntity, "nothing to send", "Which one?")
	p.post(task, "text", "the first\r\nof May", "data", `{"id": 9007199254740993}`, "message", question.field("message")).at(task)
	p.await(task, "Continue the conversation").want(http.StatusOK, "the first\nof May", "9007199254740993").without("Cancel the task")
	p.get("/tasks?state=input-required").want(http.StatusOK, "No task matches")
	p.post(task+"/cancel").want(http.StatusBadRequest, "already finished")
}

func (p *person) upload(agentID, name string, content []byte) reply {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	testkit.Must(p.t, form.WriteField("message", "1"))
	file, err := form.CreateFormFile("file", name)
	testkit.Must(p.t, err)
	_, err = file.Write(content)
	testkit.Must(p.t, err)
	testkit.Must(p.t, form.Close())
	request := p.request(http.MethodPost, "/try?agent="+agentID, &body)
	request.Header = http.Header{"Content-Type": {form.FormDataContentType()}, "Sec-Fetch-Site": {"same-origin"}}
	return p.do(request)
}

func TestAFileComesBackWholeAndOnlyAsAnAttachment(t *testing.T) {
	r := testkit.Start(t)
	agent := r.Add(t, testkit.NewPublisher(t, "Echo", "Echoes").URL)
	p := signedIn(t, r, r.Token(t, "ada"))
	content := "<script>alert(1)</script>\r\n\x00\xff"
	task := p.upload(agent.ID, "page\u202e;.html", []byte(content)).url.Path
	link := p.await(task, "Download").find(`href="([^"]*/files/[^"]*)"`)
	file := p.get(link)
	if file.html != content || file.header.Get("Content-Disposition") != "attachment; filename=page__.html" || file.header.Get("Content-Type") != "application/octet-stream" {
		t.Errorf("got %q with %v", file.html, file.header)
	}
	p.get(task + "/files/0/1").want(http.StatusNotFound)
	signedIn(t, r, r.Token(t, "bob")).get(link).want(http.StatusNotFound)
	p.upload(agent.ID, "big", make([]byte, 8<<20)).want(http.StatusRequestEntityTooLarge, "limit of 8 MiB")
	p.post("/try", "text", "a\x00b").want(http.StatusBadRequest, "NUL")
}

func TestAnotherCallersTaskIsHiddenAndAnAdminsReadingIsAudited(t *testing.T) {
	r := testkit.Start(t)
	agent := r.Add(t, testkit.NewPublisher(t, "Echo", "Echoes").URL)
	owner, other, admin := signedIn(t, r, r.Token(t, "ada")), signedIn(t, r, r.Token(t, "bob")), signedIn(t, r, testkit.AdminToken)
	task := owner.post("/try", "agent", agent.ID, "text", "ask about salaries", "message", "1").url.Path
	owner.await(task, "The agent has a question")

	other.get(task + "?content=1").want(http.StatusNotFound)
	other.get(task + "/changes").want(http.StatusNotFound)
	other.post(task + "/cancel").want(http.StatusNotFound)
	other.post(task, "text", "mine now", "message", "2").want(http.StatusNotFound)
	other.get("/tasks?all=on").want(http.StatusForbidden).without(task)

	admin.get("/tasks?all=on").want(http.StatusOK, task)
	admin.get(task).want(http.StatusOK, "Show the content").without("salaries")
	admin.get("/admin/audit").without("task.read")
	admin.get(task+"?content=1").want(http.StatusOK, "salaries").without("Your answer")
	admin.get("/admin/audit").want(http.StatusOK, "task.read")
	owner.post(task+"/cancel").at(task).want(http.StatusOK, "canceled")
}

func TestAnAnswerWithoutATaskIsShownAndKept(t *testing.T) {
	r := testkit.Start(t)
	sites, err := sample.Start(0)
	testkit.Must(t, err)
	t.Cleanup(func() { sites.Close() })
	agent := r.Add(t, sites.Units)
	p := signedIn(t, r, r.Token(t, "ada"))
	p.post("/try", "agent", agent.ID, "text", "Convert 10 km to miles", "message", "1").want(http.StatusOK, "replied", "6.21")
	kept := p.get(p.get("/tasks?state=replied").find(`href="(/tasks/[^"]*)"`)).want(http.StatusOK, "6.21").without("Cancel the task")
	if file := p.get(kept.find(`href="([^"]*/files/[^"]*)"`)); !strings.Contains(file.html, "6.21") {
		t.Errorf("the download holds %q", file.html)
	}
}
