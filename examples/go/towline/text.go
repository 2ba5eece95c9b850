package towline

import (
	"hash/crc32"
	"slices"
	"unicode"
	"unicode/utf16"
)

// Text is a text in UTF-16 code units, which is what the protocol's offsets count (TXT-1).
type Text []uint16

// NewText converts a string.
func NewText(s string) Text { return utf16.Encode([]rune(s)) }

// String gives the text as UTF-8, with U+FFFD for each lone surrogate (TXT-4).
func (t Text) String() string { return string(utf16.Decode(t)) }

// Len gives the number of code units.
func (t Text) Len() uint32 { return uint32(len(t)) }

func (t Text) crc() uint32 { return crc32.ChecksumIEEE([]byte(t.String())) }

// splitsPair reports whether the offset falls inside a surrogate pair (TXT-3).
func (t Text) splitsPair(offset uint32) bool {
	return 0 < offset && offset < t.Len() && utf16.DecodeRune(rune(t[offset-1]), rune(t[offset])) != unicode.ReplacementChar
}

func (t Text) validRange(start, end uint32) bool {
	return start <= end && end <= t.Len() && !t.splitsPair(start) && !t.splitsPair(end)
}

func (t Text) with(e Edit) Text { return slices.Concat(t[:e.Start], NewText(e.Text), t[e.End:]) }

// An Edit replaces the code units from Start up to End.
type Edit struct {
	Start, End uint32
	Text       string
}

// A Buffer is the editor's live text. Its methods are called under the session's lock.
type Buffer interface {
	// Text gives the text as it is now. The client neither keeps nor changes it.
	Text() Text
	// Apply makes an edit that the user has accepted. The client reports that edit itself.
	Apply(Edit)
}

// A MemoryBuffer is a Buffer for programs that have none of their own.
type MemoryBuffer struct{ text Text }

// NewBuffer makes a buffer that holds the text.
func NewBuffer(text string) *MemoryBuffer { return &MemoryBuffer{NewText(text)} }

// Text implements Buffer.
func (b *MemoryBuffer) Text() Text { return b.text }

// Apply implements Buffer. Like a slice expression, it panics if the edit is outside the text.
func (b *MemoryBuffer) Apply(e Edit) { b.text = b.text.with(e) }
