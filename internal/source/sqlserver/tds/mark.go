package tds

import (
	"bytes"
	"math/bits"

	"github.com/lakeload/lakeload/internal/batch"
)

const (
	// stretchRows is the most rows that are marked before they are converted.
	stretchRows = 128

	// A value grows to at most growth times its bytes on the wire, plus longestNumber.
	growth, longestNumber = 3, 48
)

// stretch holds where one column's values lie in the packets' space, by row.
type stretch struct {
	column  int
	framing framing
	size    uint32            // of every value, or 0 if they differ
	marks   [stretchRows]byte // 1 for a value that has yet to be converted
	spans   [stretchRows]span
}

type span struct{ start, end uint32 }

func (s span) in(space *space) []byte { return space[s.start:s.end] }

// markRows marks a stretch, and reports whether more rows may follow it.
func (d *decoder) markRows() bool {
	in := d.in
	for d.marked < stretchRows && d.size+d.worst < batch.TargetBytes {
		if len(in.unread) == 0 {
			in.unread = in.extend(nil, 1)
		}
		present, more := d.every, 0
		switch in.unread[0] {
		case tokenRow:
			in.unread = in.unread[1:]
			room := batch.TargetBytes - d.size - d.worst - growth*len(in.unread)
			more = min(room/(len(present)*(1+longestNumber)), stretchRows-d.marked) - 1
		case tokenSparseRow:
			present = d.notNull(in.take(1 + (len(d.targets)+7)/8)[1:])
		default:
			return false
		}
		if rest, need := d.mark(present, more); len(rest) > 0 && !d.finishRow(rest, need) {
			return false
		}
		d.marked++
		d.worst += len(d.targets) + longestNumber*len(present)
	}
	return true
}

// notNull lists the columns whose bit is clear.
func (d *decoder) notNull(bitmap []byte) []*stretch {
	present := d.present[:0]
	for i, nulls := range bitmap {
		for rest := ^nulls; rest != 0; rest &= rest - 1 {
			if column := 8*i + bits.TrailingZeros8(rest); column < len(d.every) {
				present = append(present, d.every[column])
			}
		}
	}
	return present
}

// mark notes where the values of a row's columns lie, and goes on through at most
// more ROW tokens. It stops at a value that is long or malformed, or that needs more
// unread bytes than there are.
func (d *decoder) mark(columns []*stretch, more int) (rest []*stretch, need int) {
	in := d.in
	start := uint32(len(in.space) - cap(in.unread))
	at, row, i, short := scan(in.space, start, start+uint32(len(in.unread)), columns, d.marked, d.marked+more)
	d.worst += growth*int(at-start) + (row-d.marked)*len(columns)*(1+longestNumber)
	in.unread, d.marked = in.unread[at-start:], row
	return columns[i:], int(short)
}

// scan is mark's loop, kept apart and free of calls so that it stays in registers.
func scan(space *space, at, end uint32, columns []*stretch, row, last int) (stop uint32, stopRow, column int, need uint32) {
	for {
		for i, s := range columns {
			head, v := space.at(at), span{at, at + s.size}
			switch s.framing {
			case fixed:
			case oneByte:
				n := uint32(head[0])
				if v.start, v.end = at+1, v.end+1; v.start > end {
					return at, row, i, 1
				}
				if n == 0 {
					at++
					continue
				}
				if n != s.size {
					if s.size != 0 {
						return at, row, i, 0
					}
					v.end += n
				}
			case twoBytes:
				n := uint32(le.Uint16(head[:]))
				if v.start, v.end = at+2, at+2+n; v.start > end {
					return at, row, i, 2
				}
				if n == 0xFFFF {
					at += 2
					continue
				}
			default:
				return at, row, i, 0
			}
			if v.end > end {
				return at, row, i, v.end - at
			}
			s.marks[uint(row)%stretchRows], s.spans[uint(row)%stretchRows], at = 1, v, v.end
		}
		if row >= last || at >= end || space.at(at)[0] != tokenRow {
			return at, row, len(columns), 0
		}
		row, at = row+1, at+1
	}
}

// finishRow goes on from where mark stopped, and reports whether the row is good.
func (d *decoder) finishRow(rest []*stretch, need int) bool {
	in, room := d.in, batch.MaxRowBytes
	for ; len(rest) > 0; rest, need = d.mark(rest, 0) {
		t, out := &d.targets[rest[0].column], &d.batch.Columns[rest[0].column]
		switch {
		case need > 0:
			in.unread = in.extend(in.unread, need)
		case t.framing == oneByte:
			d.fail(t, errLength)
		default:
			before := len(out.Values)
			valid, err := d.long(t, out, room)
			d.fail(t, err)
			if row := d.batch.Rows + d.marked; valid {
				out.Valid = padded(out.Valid, row+1)
				out.Valid[row] = 1
			}
			if d.err == nil {
				room, d.size = room-(len(out.Values)-before), d.size+len(out.Values)-before
			}
			rest = rest[1:]
		}
		if d.err != nil || in.err != nil {
			return false
		}
	}
	return true
}

// take moves the marks into valid, and returns their spans.
func (s *stretch) take(valid []byte) []span {
	// A stretch often starts and ends inside a row.
	first, last := 1-int(s.marks[0]), len(valid)-1+int(s.marks[len(valid)-1])
	if first <= last && bytes.IndexByte(s.marks[first:last], 0) < 0 {
		copy(valid[first:last], s.marks[first:])
		clear(s.marks[:])
		return s.spans[first:last]
	}
	n := 0
	for at := 0; at < len(valid); at += 8 {
		for marks := le.Uint64(s.marks[at:]); marks != 0; marks &= marks - 1 {
			row := at + bits.TrailingZeros64(marks)/8
			valid[row], s.spans[n] = 1, s.spans[row]
			n++
		}
	}
	clear(s.marks[:])
	return s.spans[:n]
}
