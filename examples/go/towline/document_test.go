package towline

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	pb "towline/sdk/gen/towline/v1"
)

func TestAnchorVectors(t *testing.T) {
	file, err := os.ReadFile("../../../spec/vectors/anchors.json")
	if err != nil {
		t.Fatal(err)
	}
	var vectors []struct {
		Name   string
		Buffer struct {
			Document, Version uint32
			Text              string
		}
		Anchor *pb.Anchor
		Fresh  bool
	}
	if err := json.Unmarshal(file, &vectors); err != nil || len(vectors) == 0 {
		t.Fatalf("read %d vectors: %v", len(vectors), err)
	}
	for _, v := range vectors {
		buffer := NewBuffer(v.Buffer.Text)
		d := Document{channel: &channel{id: v.Buffer.Document}, version: v.Buffer.Version, buffer: buffer, mirror: buffer.Text()}
		if got := d.fresh(v.Anchor); got != v.Fresh {
			t.Errorf("%s: fresh is %v", v.Name, got)
		}
	}
}

func TestAnEditInsideAPairBecomesASnapshot(t *testing.T) {
	s, buffer := newSession(Config{}, testTerms()), NewBuffer("😀")
	d, err := s.OpenDocument("file:///a", "", buffer)
	if err != nil {
		t.Fatal(err)
	}
	edit := Edit{Start: 1, End: 1, Text: "x"}
	buffer.Apply(edit)
	d.Edited(edit)

	frames := s.nextFrames(time.Now())
	var last pb.DocumentRequest
	if err := proto.Unmarshal(frames[len(frames)-1].GetMessage(), &last); err != nil {
		t.Fatal(err)
	}
	if got := last.GetSnapshot(); got.GetVersion() != 2 || got.GetText() != "\uFFFDx\uFFFD" {
		t.Errorf("sent %v", &last)
	}
}

func TestADocumentOverTheLimitIsNotSent(t *testing.T) {
	s := newSession(Config{}, testTerms())
	if _, err := s.OpenDocument("file:///a", "", NewBuffer(strings.Repeat("x", 1024))); err == nil {
		t.Error("it was opened")
	}
	if frames := s.nextFrames(time.Now()); len(frames) != 0 || s.Err() != nil {
		t.Errorf("sent %v, and the session has the error %v", frames, s.Err())
	}
}

func TestAChannelOverTheLimitWaitsForAnEnd(t *testing.T) {
	s := newSession(Config{}, testTerms())
	opens := func() (count int) {
		for _, frame := range s.nextFrames(time.Time{}) {
			if frame.GetOpen() != nil {
				count++
			}
		}
		return count
	}
	for range 5 {
		if _, err := s.OpenDocument("file:///a", "", NewBuffer("")); err != nil {
			t.Fatal(err)
		}
	}
	if got := opens(); got != 4 {
		t.Fatalf("opened %d channels, want 4", got)
	}
	end := &pb.Frame{Sequence: 1, Channel: 1, Body: &pb.Frame_End{End: &pb.Status{Code: pb.Code_CODE_RESOURCE_EXHAUSTED}}}
	s.receive(&pb.Batch{Frames: []*pb.Frame{end}}, time.Time{})
	if got := opens(); got != 1 {
		t.Errorf("opened %d more, want 1", got)
	}
}
