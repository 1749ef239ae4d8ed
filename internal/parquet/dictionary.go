package parquet

import (
	"encoding/binary"
	"hash/maphash"
	"math"
	"math/bits"
	"slices"

	"github.com/parquet-go/bitpack/unsafecast"
)

// dictionary numbers the distinct values of a column in order of appearance.
type dictionary struct {
	width  int // of a value, as in [batch.Field.Width]
	limit  int // on len(values)
	sparse int // the number of slots up to which memory is traded for speed

	values []byte // in the batch's layout
	count  int

	// Values of four or eight bytes are their own keys. The others have these.
	keys   []key
	starts []uint32 // in values

	// slots is a hash table with linear probing, addressed by the top bits of a hash.
	// An entry is a value's number plus 1.
	slots []int32

	indexed, indexedBytes int // all the values that were looked up
}

// key stands for a value, so that most are compared in two steps. It is the value
// itself, or for one of more than 15 bytes a hash.
type key struct{ a, b uint64 }

const hashedKey = math.MaxUint64 // the b of a hash

var hashSeed = maphash.MakeSeed()

func (k key) hash() uint64 {
	hi, lo := bits.Mul64(k.a^0xA0761D6478BD642F, k.b^0xE7037ED1A0B428DB)
	return hashWord(hi ^ lo)
}

// hashWord spreads neighbouring numbers evenly, so that they do not collide.
func hashWord(v uint64) uint64 {
	return v * 0x9E3779B97F4A7C15
}

func slotOf(hash uint64, slots []int32) int {
	at, _ := bits.Mul64(hash, uint64(len(slots)))
	return int(at)
}

// index sets each of indexes to the number of the matching value. If that would
// pass the limit it reports false, and must not be called again.
func (d *dictionary) index(indexes []int32, values []byte) bool {
	if d.slots == nil {
		d.slots = make([]int32, 256)
	}
	count, size := d.count, len(d.values)
	var ok bool
	switch d.width {
	case 4:
		ok = indexWords[uint32](d, indexes, values)
	case 8:
		ok = indexWords[uint64](d, indexes, values)
	default:
		ok = d.indexKeys(indexes, values)
	}
	if !ok {
		d.count, d.values = count, d.values[:size]
		return false
	}
	d.indexed += len(indexes)
	d.indexedBytes += len(values)
	return true
}

func indexWords[T uint32 | uint64](d *dictionary, indexes []int32, values []byte) bool {
	words := unsafecast.Slice[T](values)
	for i, fetched := 0, 0; ; i++ {
		found, at := findWords(d.slots, unsafecast.Slice[T](d.values), indexes[i:], words[i:])
		if i += found; i == len(words) {
			return true
		}
		// New values come in crowds. Loading their slots together overlaps the cache misses.
		if i >= fetched {
			fetched = min(i+64, len(words))
			for j := i; j < fetched; j++ {
				indexes[j] = d.slots[slotOf(hashWord(uint64(words[j])), d.slots)]
			}
		}
		indexes[i] = int32(d.count)
		if !d.insert(at, values[i*d.width:][:d.width]) {
			return false
		}
	}
}

// findWords indexes words up to the first new one, and returns its position and
// its free slot. With no call in it, the loop stays in registers.
func findWords[T uint32 | uint64](slots []int32, known []T, indexes []int32, words []T) (found, at int) {
	indexes = indexes[:len(words)]
	for i, word := range words {
		for at = slotOf(hashWord(uint64(word)), slots); ; at = (at + 1) & (len(slots) - 1) {
			index := slots[at] - 1
			if index < 0 {
				return i, at
			}
			if known[index] == word {
				indexes[i] = index
				break
			}
		}
	}
	return len(words), 0
}

// indexKeys first guesses a run of indexes with no branch on what it loads, so that
// the cache misses overlap. Nearly every guess is right, or else the value is new.
func (d *dictionary) indexKeys(indexes []int32, values []byte) bool {
	var keys [64]key
	var starts [len(keys) + 1]int
	for run := range slices.Chunk(indexes, len(keys)) {
		for i := range run {
			value, size := values[starts[i]:], d.width
			if size == 16 {
				keys[i] = key{binary.LittleEndian.Uint64(value), binary.LittleEndian.Uint64(value[8:])}
			} else if size = 4 + int(binary.LittleEndian.Uint32(value)); size < 4+16 && len(value) >= 4+16 {
				keys[i] = shortKey((*[16]byte)(value[4:]), uint(size-4))
			} else {
				keys[i] = keyOf(value[4:size])
			}
			starts[i+1] = starts[i] + size
		}
		for i := range run {
			run[i] = d.slots[slotOf(keys[i].hash(), d.slots)] - 1
		}
		for i, guess := range run {
			if guess >= 0 && d.keys[guess] == keys[i] && keys[i].b != hashedKey {
				continue
			}
			if run[i] = d.findKey(keys[i], values[starts[i]:starts[i+1]]); run[i] < 0 {
				return false
			}
		}
		starts[0] = starts[len(run)]
	}
	return true
}

// findKey returns a value's number, or -1 if it is new and would pass the limit.
func (d *dictionary) findKey(k key, value []byte) int32 {
	for at := slotOf(k.hash(), d.slots); ; at = (at + 1) & (len(d.slots) - 1) {
		index := d.slots[at] - 1
		if index < 0 {
			d.keys, d.starts = append(grow(d.keys, 1), k), append(grow(d.starts, 1), uint32(len(d.values)))
			if !d.insert(at, value) {
				return -1
			}
			return int32(d.count - 1)
		}
		if d.keys[index] == k && (k.b != hashedKey || string(d.value(int(index))) == string(value)) {
			return index
		}
	}
}

func keyOf(value []byte) key {
	var short [16]byte
	if len(value) >= len(short) {
		return key{maphash.Bytes(hashSeed, value), hashedKey}
	}
	return shortKey(&short, uint(copy(short[:], value)))
}

// shortKey holds the first size bytes of padded, and size.
func shortKey(padded *[16]byte, size uint) key {
	return key{
		binary.LittleEndian.Uint64(padded[:]) & (1<<(8*size) - 1),
		binary.LittleEndian.Uint64(padded[8:])&(math.MaxUint64>>(128-8*size)) | uint64(size)<<56,
	}
}

func (d *dictionary) value(i int) []byte {
	if d.width > 0 {
		return d.values[i*d.width:][:d.width]
	}
	value := d.values[d.starts[i]:]
	return value[:4+binary.LittleEndian.Uint32(value)]
}

// insert adds a value at a free slot.
func (d *dictionary) insert(at int, value []byte) bool {
	if len(d.values)+len(value) > d.limit {
		return false
	}
	d.values = append(grow(d.values, len(value)), value...)
	d.count++
	d.slots[at] = int32(d.count)
	// A collision costs a mispredicted branch, so a table is kept sparse while it is small.
	if n := len(d.slots); 2*d.count > n || 8*d.count > n && n < d.sparse {
		d.rehash()
	}
	return true
}

func (d *dictionary) rehash() {
	slots := make([]int32, 2*len(d.slots))
	for i := range d.count {
		var hash uint64
		switch d.width {
		case 4:
			hash = hashWord(uint64(binary.LittleEndian.Uint32(d.values[4*i:])))
		case 8:
			hash = hashWord(binary.LittleEndian.Uint64(d.values[8*i:]))
		default:
			hash = d.keys[i].hash()
		}
		at := slotOf(hash, slots)
		for slots[at] != 0 {
			at = (at + 1) & (len(slots) - 1)
		}
		slots[at] = int32(i + 1)
	}
	d.slots = slots
}

// bitWidth is the size of an index. It is never 0, which some readers mishandle.
func (d *dictionary) bitWidth() int {
	return bits.Len(uint(max(d.count-1, 1)))
}

// saving is how many bytes the dictionary has saved so far, before compression.
func (d *dictionary) saving() int {
	return d.indexedBytes - len(d.values) - d.indexed*d.bitWidth()/8
}

func (d *dictionary) memory() int {
	return cap(d.values) + 16*cap(d.keys) + 4*cap(d.starts) + 4*len(d.slots)
}

// reset empties the dictionary and keeps its memory.
func (d *dictionary) reset() {
	clear(d.slots)
	d.values, d.keys, d.starts = d.values[:0], d.keys[:0], d.starts[:0]
	d.count, d.indexed, d.indexedBytes = 0, 0, 0
}

func (d *dictionary) free() {
	d.values, d.keys, d.starts, d.slots = nil, nil, nil, nil
	d.reset()
}
