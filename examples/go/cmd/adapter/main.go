// Adapter lets the conformance suite drive the Go client. See docs/adapter.md.
package main

import (
	"bufio"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"log"
	"math"
	"net/url"
	"os"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	"towline/example/towline"
	suite "towline/sdk/gen/towline/conformance/v1"
	pb "towline/sdk/gen/towline/v1"
)

// An editor holds one session's objects, under the runner's numbers for them.
type editor struct {
	session   *towline.Session
	buffers   map[uint32]towline.Buffer
	documents map[uint32]*towline.Document
	requests  map[uint32]*towline.Completion
	results   map[uint32]*towline.Result
}

func main() {
	report(&suite.Report{Event: &suite.Report_Hello{Hello: &suite.Hello{
		Name:      "towline-go example",
		Role:      suite.Role_ROLE_CLIENT,
		Carriers:  []pb.Carrier{pb.Carrier_CARRIER_DUPLEX},
		Exchanges: []string{"document", "completion", "surrogates"},
	}}})
	var e editor
	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(nil, math.MaxInt)
	for lines.Scan() {
		var command suite.Command
		err := protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(lines.Bytes(), &command)
		done := &suite.Done{Id: command.Id}
		switch {
		case err != nil:
			log.Fatal(err)
		case command.GetConnect() != nil:
			err = e.connect(command.GetConnect())
		case e.session == nil: // only sync and disconnect come without a session
		case command.GetDisconnect() != nil:
			e.session.Close()
			e = editor{}
		default:
			e.session.Do(func() { done.Text, err = e.perform(&command) })
		}
		if err != nil {
			done.Error = err.Error()
		}
		report(&suite.Report{Event: &suite.Report_Done{Done: done}})
	}
}

func report(r *suite.Report) {
	line, err := protojson.Marshal(r)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", line)
}

func (e *editor) connect(c *suite.Connect) (err error) {
	config := towline.Config{URL: c.Url, Token: func() string { return c.Token }}
	if c.Ca != "" {
		config.Roots = x509.NewCertPool()
		config.Roots.AppendCertsFromPEM([]byte(c.Ca))
	}
	if c.Proxy != "" {
		if config.Proxy, err = url.Parse(c.Proxy); err != nil {
			return err
		}
	}
	e.buffers = map[uint32]towline.Buffer{}
	e.documents = map[uint32]*towline.Document{}
	e.requests = map[uint32]*towline.Completion{}
	e.results = map[uint32]*towline.Result{}
	ctx, cancel := context.WithTimeout(context.Background(), 8*time.Second)
	defer cancel()
	e.session, err = towline.Open(ctx, config)
	return err
}

// perform runs under the session's lock, as callbacks do, so every report that is due has been printed.
func (e *editor) perform(command *suite.Command) (text string, err error) {
	switch verb := command.Verb.(type) {
	case *suite.Command_Sync:
	case *suite.Command_Open:
		id := verb.Open.Document
		e.buffers[id] = towline.NewBuffer(verb.Open.Text)
		e.documents[id], err = e.session.OpenDocument(verb.Open.Uri, "", e.buffers[id])
	case *suite.Command_Edit:
		id, change := verb.Edit.Document, verb.Edit.Edit
		edit := towline.Edit{Start: change.GetStart(), End: change.GetEnd(), Text: change.GetText()}
		e.buffers[id].Apply(edit)
		if !verb.Edit.Silent {
			e.documents[id].Edited(edit)
		}
	case *suite.Command_Close:
		e.documents[verb.Close.Document].Close()
	case *suite.Command_Complete:
		c := verb.Complete
		e.requests[c.Request], err = e.documents[c.Document].Complete(c.Offset, e.listener(c.Request))
	case *suite.Command_Cancel:
		e.requests[verb.Cancel.Request].Cancel()
	case *suite.Command_Accept:
		e.results[verb.Accept.Request].Accept()
		text = e.buffers[verb.Accept.Document].Text().String()
	default:
		err = errors.New("unknown command")
	}
	return text, err
}

func (e *editor) listener(request uint32) towline.Listener {
	return towline.Listener{
		Part: func(text string) {
			report(&suite.Report{Event: &suite.Report_Shown{Shown: &suite.Shown{Request: request, Text: text}}})
		},
		Done: func(result *towline.Result, err error) {
			settled := &suite.Settled{Request: request}
			switch err {
			case nil:
				e.results[request] = result
				settled.Outcome, settled.Text = suite.Outcome_OUTCOME_RESULT, result.Edit().Text
			case towline.ErrCancelled, towline.ErrStale, towline.ErrNoResult:
				settled.Outcome = suite.Outcome_OUTCOME_NOTHING
			default:
				settled.Outcome, settled.Text = suite.Outcome_OUTCOME_ERROR, err.Error()
			}
			report(&suite.Report{Event: &suite.Report_Settled{Settled: settled}})
		},
	}
}
