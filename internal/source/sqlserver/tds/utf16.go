package tds

import (
	"bytes"
	"slices"
	"sync"
	"unicode/utf16"
	"unicode/utf8"
)

// slack is the room that a destination needs past its end. With it, any byte is a
// safe offset to write at, and the compiler checks none.
const slack = 256 + utf8.UTFMax

// appendUTF16 returns the rest of src from the first unit that is unpaired or incomplete.
func appendUTF16(dst, src []byte) (out, rest []byte) {
	dst = slices.Grow(dst, len(src)/2*3+slack)
	end, rest := putUTF16(dst[:cap(dst)], len(dst), src)
	return dst[:end], rest
}

// notASCII has the bits that are clear in four UTF-16 units of ASCII.
const notASCII = 0xFF80FF80FF80FF80

// tailMasks, from its byte 32-n on, is notASCII for n bytes and then zeros.
var tailMasks = [64]byte(append(bytes.Repeat([]byte{0x80, 0xFF}, 16), make([]byte, 32)...))

// appendUnicode converts ASCII sixteen units at a time, and takes along what follows a
// value. So most short values cost the same, and no branch is mispredicted.
func (t *target) appendUnicode(dst []byte, space *space, spans []span) ([]byte, error) {
	dst, at := roomFor(dst, spans), len(dst)
	for _, s := range spans {
		length := (*[4]byte)(dst[at : at+4])
		at += 4
		first := at
		for ; s.start < s.end; s.start += 32 {
			size := min(s.end-s.start, 32)
			a, b, c, d := load32(space.at(s.start))
			if w, x, y, z := load32((*[32]byte)(tailMasks[32-size:])); a&w|b&x|c&y|d&z|uint64(size%2) != 0 {
				var rest []byte
				if at, rest = putUTF16(dst, at, s.in(space)); len(rest) > 0 {
					return nil, t.textError(rest)
				}
				break
			}
			out := (*[16]byte)(dst[at : at+16])
			narrow(out[:], a)
			narrow(out[4:], b)
			narrow(out[8:], c)
			narrow(out[12:], d)
			at += int(size / 2)
		}
		le.PutUint32(length[:], uint32(at-first))
	}
	return dst[:at], nil
}

func load32(b *[32]byte) (w, x, y, z uint64) {
	return le.Uint64(b[:]), le.Uint64(b[8:]), le.Uint64(b[16:]), le.Uint64(b[24:])
}

// narrow writes four UTF-16 units as bytes. Each is right if it and those before it are ASCII.
func narrow(out []byte, units uint64) {
	pairs := units | units>>8
	le.PutUint32(out, uint32(pairs))
	le.PutUint16(out[2:], uint16(pairs>>32))
}

// halfLength stands for the length of a surrogate. It is more than eight whole units take.
const halfLength = 25

// unitsInUTF8 gives each unit's bytes, with their count in the highest byte. Text
// mixes lengths too freely for a branch on them to be predicted.
var unitsInUTF8 = sync.OnceValue(func() *[1 << 16]uint32 {
	var table [1 << 16]uint32
	for u := range table {
		var encoded [4]byte
		if encoded[3] = byte(utf8.EncodeRune(encoded[:], rune(u))); utf16.IsSurrogate(rune(u)) {
			encoded[3] = halfLength
		}
		table[u] = le.Uint32(encoded[:])
	}
	return &table
})

// putUTF16 is appendUTF16 for a dst that has room from at on. It returns where the text ends.
func putUTF16(dst []byte, at int, src []byte) (end int, rest []byte) {
	table := unitsInUTF8()
	for len(src) >= 2 {
		at, src = putRuns(table, dst, at, src)
		// Surrogates come in crowds, so a few characters go one by one before runs are tried again.
		for n := 0; n < 16 && len(src) >= 2; n++ {
			if encoded := table[le.Uint16(src)]; encoded>>24 != halfLength {
				le.PutUint32(dst[at:at+4], encoded)
				at, src = at+int(encoded>>24), src[2:]
				continue
			}
			if len(src) < 4 {
				return at, src
			}
			r := utf16.DecodeRune(rune(le.Uint16(src)), rune(le.Uint16(src[2:])))
			if r == utf8.RuneError {
				return at, src
			}
			at, src = at+utf8.EncodeRune(dst[at:], r), src[4:]
		}
	}
	return at, src
}

// putRuns converts eight units at a time, up to the first eight that hold a surrogate.
func putRuns(table *[1 << 16]uint32, dst []byte, at int, src []byte) (end int, rest []byte) {
	i := 0
	for ; i+16 <= len(src); i += 16 {
		in, out := (*[16]byte)(src[i:i+16]), (*[slack]byte)(dst[at:at+slack])
		a, b := le.Uint64(in[:]), le.Uint64(in[8:])
		if (a|b)&notASCII == 0 {
			narrow(out[:], a)
			narrow(out[4:], b)
			at += 8
			continue
		}
		put := func(size uint8, unit uint64) uint8 {
			encoded := table[uint16(unit)]
			le.PutUint32(out[size:], encoded)
			return size + uint8(encoded>>24)
		}
		size := put(put(put(put(0, a), a>>16), a>>32), a>>48)
		if size = put(put(put(put(size, b), b>>16), b>>32), b>>48); size >= halfLength {
			break
		}
		at += int(size)
	}
	return at, src[i:]
}
