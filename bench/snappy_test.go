//go:build linux

package bench

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/golang/snappy"
	"github.com/klauspost/compress/s2"
	"golang.org/x/text/encoding/unicode"
)

// BenchmarkSnappy only compresses the text of the two shapes that are prose, with each
// of Go's encoders. No copy of them to Snappy Parquet can take less CPU time.
func BenchmarkSnappy(b *testing.B) {
	for _, s := range shapes() {
		if s.name != "long_text" && s.name != "non_latin" {
			continue
		}
		var wire []byte
		d := &dice{Rand: rand.New(rand.NewPCG(1, 2))}
		for _, c := range s.columns[1:] {
			for range s.rows {
				wire = append(wire, c.value(d)...)
			}
		}
		text, err := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder().Bytes(wire)
		check(b, err)
		for name, encode := range map[string]func(dst, src []byte) []byte{"golang": snappy.Encode, "s2": s2.EncodeSnappy} {
			b.Run(s.name+"/"+name, func(b *testing.B) {
				buffer := make([]byte, 128<<10)
				for b.Loop() {
					for block := range slices.Chunk(text, 64<<10) {
						encode(buffer, block)
					}
				}
			})
		}
	}
}
