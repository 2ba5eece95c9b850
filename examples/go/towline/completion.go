package towline

import (
	"errors"
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"

	pb "towline/sdk/gen/towline/v1"
)

// A Listener follows a completion. Its functions run under the session's lock, so they must not
// block. Either may be nil.
type Listener struct {
	// Part gets each new piece of the result, while the result is fresh.
	Part func(text string)
	// Done is called once, and last, with the whole result or with the reason that there is none.
	// ErrCancelled, ErrStale and ErrNoResult are everyday outcomes, which a user need not hear of.
	Done func(result *Result, err error)
}

// A Completion is a request under way.
type Completion struct {
	document *Document
	channel  *channel
	listener Listener
	anchor   *pb.Anchor // the first response's
	chunks   uint32
	text     strings.Builder
}

// Complete asks for a completion at the cursor, and cancels the document's earlier one (CMP-15).
func (d *Document) Complete(cursor uint32, listener Listener) (*Completion, error) {
	d.cancelLatest()
	if d.catchUp(); d.err != nil {
		return nil, d.err
	}
	if cursor > d.mirror.Len() {
		return nil, fmt.Errorf("the cursor %d is past the text's end at %d", cursor, d.mirror.Len())
	}
	if d.mirror.splitsPair(cursor) {
		cursor--
	}
	c := &Completion{document: d, listener: listener}
	var err error
	if c.channel, err = d.channel.session.openChannel("completion", c); err != nil {
		return nil, err
	}
	c.channel.send(&pb.CompletionRequest{Anchor: &pb.Anchor{
		Document: d.channel.id,
		Version:  d.version,
		Length:   d.mirror.Len(),
		Crc32:    d.mirror.crc(),
		Range:    &pb.Range{Start: cursor, End: cursor},
	}})
	c.channel.finishing = true
	d.latest = c
	return c, nil
}

// Cancel calls Done with ErrCancelled before it returns, unless Done has been called already.
func (c *Completion) Cancel() { c.channel.cancel(ErrCancelled) }

func (c *Completion) onMessage(message []byte) error {
	var response pb.CompletionResponse
	if err := proto.Unmarshal(message, &response); err != nil {
		return fmt.Errorf("decoding a completion: %w", err)
	}
	if c.anchor == nil {
		c.anchor = response.Anchor
	}
	text := response.Chunks.GetText()
	switch {
	case c.anchor == nil: // CMP-11
		return errors.New("the completion has no anchor")
	case !c.document.fresh(c.anchor): // ANC-2
		return ErrStale
	case text == "":
		return nil
	case response.Chunks.First != c.chunks: // CMP-12
		return errors.New("the completion's chunks are out of sequence")
	}
	c.chunks += uint32(max(len(response.Chunks.Lengths), 1))
	c.text.WriteString(text)
	if c.listener.Part != nil {
		c.listener.Part(text)
	}
	return nil
}

func (c *Completion) onEnd(err error) {
	if c.listener.Done != nil {
		c.listener.Done(c.outcome(err))
	}
}

func (c *Completion) outcome(err error) (*Result, error) {
	switch status, ok := errors.AsType[*StatusError](err); {
	case ok && status.Code == pb.Code_CODE_STALE && c.channel.session.err == nil:
		return nil, ErrStale
	case err != nil: // CMP-14
		return nil, err
	case c.anchor == nil:
		return nil, ErrNoResult
	case !c.document.fresh(c.anchor):
		return nil, ErrStale
	}
	edit := Edit{Start: c.anchor.Range.GetStart(), End: c.anchor.Range.GetEnd(), Text: c.text.String()}
	return &Result{completion: c, edit: edit}, nil
}

// A Result is a finished completion, which the user may accept or reject.
type Result struct {
	completion *Completion
	edit       Edit
	judged     bool
}

// Edit gives the change that accepting the result would make.
func (r *Result) Edit() Edit { return r.edit }

// Accept applies the result to the buffer unless it is stale or rejected, and reports whether it
// did (ANC-3, DOC-9).
func (r *Result) Accept() bool {
	d := r.completion.document
	if r.judged || !d.fresh(r.completion.anchor) {
		return false
	}
	d.buffer.Apply(r.edit)
	d.Edited(r.edit)
	where := &pb.Range{Start: r.edit.Start, End: r.edit.Start + NewText(r.edit.Text).Len()}
	if d.mirror.splitsPair(where.Start) { // a deletion joined two lone surrogates (TXT-3)
		where.Start, where.End = where.Start-1, where.End+1
	}
	r.judge(pb.Verdict_VERDICT_ACCEPTED, where)
	return true
}

// Reject tells the agent that the user turned the result down (DOC-10).
func (r *Result) Reject() {
	if !r.judged && r.completion.document.fresh(r.completion.anchor) {
		r.judge(pb.Verdict_VERDICT_REJECTED, nil)
	}
}

func (r *Result) judge(verdict pb.Verdict, where *pb.Range) {
	r.judged = true
	result := &pb.Feedback_Completion{Completion: r.completion.channel.id}
	feedback := &pb.Feedback{Result: result, Verdict: verdict, Range: where}
	r.completion.document.channel.send(&pb.DocumentRequest{Body: &pb.DocumentRequest_Feedback{Feedback: feedback}})
}
