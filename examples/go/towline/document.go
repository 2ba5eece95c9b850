package towline

import (
	"cmp"
	"math"

	"google.golang.org/protobuf/proto"

	pb "towline/sdk/gen/towline/v1"
)

// significantEdit is the most code units that an edit may remove and leave a completion running (CMP-15).
const significantEdit = 3

// A Document is one opening of a buffer, which the agent mirrors. Suggestions and diagnostics are ignored.
type Document struct {
	channel       *channel
	buffer        Buffer
	uri, language string

	mirror       Text // what the agent will hold at version
	version      uint32
	lastSnapshot uint32
	latest       *Completion
	err          error
}

// OpenDocument starts to mirror the buffer. The language may be empty.
func (s *Session) OpenDocument(uri, language string, buffer Buffer) (*Document, error) {
	d := &Document{buffer: buffer, uri: uri, language: language}
	var err error
	if d.channel, err = s.openChannel("document", d); err != nil {
		return nil, err
	}
	if d.snapshot(); d.err != nil {
		return nil, d.err
	}
	return d, nil
}

// Err tells why the document is no longer open, or is nil while it is.
func (d *Document) Err() error { return d.err }

// Edited reports an edit that the editor has just made to the buffer (DOC-2).
func (d *Document) Edited(e Edit) {
	live := d.buffer.Text()
	if d.mirror.validRange(e.Start, e.End) && d.mirror.with(e).String() == live.String() {
		d.change(e)
	} else {
		d.snapshot() // the edit splits a surrogate pair, or an earlier one was missed
	}
	if e.End-e.Start > significantEdit {
		d.cancelLatest()
	}
}

// Close closes the document, and cancels its running completion.
func (d *Document) Close() {
	d.err = cmp.Or(d.err, ErrClosed)
	d.channel.finishing = true
	d.cancelLatest()
}

func (d *Document) cancelLatest() {
	if d.latest != nil {
		d.latest.Cancel()
	}
}

// nextVersion moves to the next version, and reports whether the document is open to be given one.
func (d *Document) nextVersion() bool {
	if d.err == nil && d.version == math.MaxUint32 { // SES-13
		d.channel.session.close(pb.Code_CODE_RESOURCE_EXHAUSTED, "no versions are left")
	}
	if d.err != nil {
		return false
	}
	d.version++
	return true
}

func (d *Document) snapshot() {
	if !d.nextVersion() {
		return
	}
	text := d.buffer.Text().String()
	d.mirror, d.lastSnapshot = NewText(text), d.version
	snapshot := &pb.Snapshot{Uri: d.uri, LanguageId: d.language, Version: d.version, Text: text}
	d.channel.send(&pb.DocumentRequest{Body: &pb.DocumentRequest_Snapshot{Snapshot: snapshot}})
}

func (d *Document) change(e Edit) {
	if !d.nextVersion() {
		return
	}
	d.mirror = d.mirror.with(e)
	edit := &pb.Edit{Start: e.Start, End: e.End, Text: NewText(e.Text).String()} // protobuf takes only valid UTF-8
	change := &pb.Change{BaseVersion: d.version - 1, Edits: []*pb.Edit{edit}, Length: d.mirror.Len()}
	d.channel.send(&pb.DocumentRequest{Body: &pb.DocumentRequest_Change{Change: change}})
}

// catchUp sends a snapshot if the buffer has changed without our being told (ANC-5).
func (d *Document) catchUp() {
	if d.buffer.Text().String() != d.mirror.String() {
		d.snapshot()
	}
}

// fresh reports whether the anchor names the live buffer.
func (d *Document) fresh(a *pb.Anchor) bool {
	d.catchUp()
	return d.err == nil && a.Document == d.channel.id && a.Version == d.version &&
		a.Length == d.mirror.Len() && a.Crc32 == d.mirror.crc() &&
		d.mirror.validRange(a.Range.GetStart(), a.Range.GetEnd())
}

func (d *Document) onMessage(message []byte) error {
	var response pb.DocumentResponse
	if err := proto.Unmarshal(message, &response); err != nil {
		return err
	}
	if resync := response.GetResync(); resync != nil && d.lastSnapshot <= resync.Version { // DOC-5
		d.snapshot()
	}
	return nil
}

func (d *Document) onEnd(err error) { d.err = cmp.Or(d.err, err, ErrClosed) }
