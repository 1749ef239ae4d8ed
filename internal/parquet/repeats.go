package parquet

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/zeebo/xxh3"
)

// oftenRepeat reports whether more than about one value in sixteen has come before.
// It sets a bit for each value's hash, and compares the bits that are set with how
// many would be if no value repeated. That is five times as quick as a dictionary.
func oftenRepeat(width int, runs ...[]byte) bool {
	const size = 1 << 18
	var seen [size / 64]uint64
	count := 0.0
	for _, values := range runs {
		for n := width; len(values) > 0; values = values[n:] {
			if width == 0 {
				n = 4 + int(binary.LittleEndian.Uint32(values))
			}
			bit := xxh3.Hash(values[:n]) % size
			seen[bit/64] |= 1 << (bit % 64)
			count++
		}
	}
	set := 0
	for _, word := range seen {
		set += bits.OnesCount64(word)
	}
	distinct := -size * math.Log1p(-float64(set)/size)
	return distinct < count*15/16
}
