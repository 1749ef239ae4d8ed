package delta

import (
	"encoding/binary"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"github.com/lakeload/lakeload/internal/batch"
	"github.com/lakeload/lakeload/internal/convert"
	"github.com/lakeload/lakeload/internal/parquet"
)

// statsColumns is how many of a file's first columns get statistics, as in Spark.
const statsColumns = 32

// stats is what the log says about a file's rows.
type stats struct {
	Rows  int64                      `json:"numRecords"`
	Min   map[string]json.RawMessage `json:"minValues"`
	Max   map[string]json.RawMessage `json:"maxValues"`
	Nulls map[string]int64           `json:"nullCount"`
}

func encodeStats(schema batch.Schema, segment parquet.Segment) (string, error) {
	all, err := segment.Stats(schema)
	if err != nil {
		return "", err
	}
	st := stats{segment.Rows, map[string]json.RawMessage{}, map[string]json.RawMessage{}, map[string]int64{}}
	for i, field := range schema[:min(len(schema), statsColumns)] {
		st.Nulls[field.Name] = all[i].Nulls
		if low, high := bound(field, all[i].Min, 0), bound(field, all[i].Max, time.Millisecond-1); low != nil && high != nil {
			st.Min[field.Name], st.Max[field.Name] = low, high
		}
	}
	text, err := json.Marshal(st)
	return string(text), err
}

// bound returns a bound as JSON, or nil if it has no safe form. Timestamps are given in
// milliseconds, so slack is added to round an upper bound up.
func bound(field batch.Field, value []byte, slack time.Duration) json.RawMessage {
	if value == nil || field.Kind == batch.Binary {
		return nil
	}
	switch field.Kind {
	case batch.String, batch.Date:
		return jsonString(string(convert.AppendText(nil, field, value)))
	case batch.Instant:
		at := time.UnixMicro(int64(binary.LittleEndian.Uint64(value))).UTC().Add(slack)
		if at.Year() > 9999 {
			return nil
		}
		return jsonString(at.Format("2006-01-02T15:04:05.000Z"))
	case batch.Float32:
		// In full, so that it is still a bound for a reader that parses it as a double.
		wide := float64(math.Float32frombits(binary.LittleEndian.Uint32(value)))
		field.Kind, value = batch.Float64, binary.LittleEndian.AppendUint64(nil, math.Float64bits(wide))
	}
	if text := convert.AppendText(nil, field, value); json.Valid(text) {
		return text
	}
	return nil // an infinity
}

// rows is the number of rows in the file, or 0 if its statistics do not say.
func (a *add) rows() int64 { return gjson.Get(a.Stats, "numRecords").Int() }

// span is the least and the greatest that an integer can be.
type span struct{ low, high int64 }

// spans returns the file's bounds for each of the columns: all integers, if it has none
// or is of another type. Other engines' bounds of other types may be cut or rounded.
// A merge asks this of every file, so the rest of the statistics is not decoded.
func (a *add) spans(cs columns) []span {
	spans, valid := slices.Repeat([]span{{math.MinInt64, math.MaxInt64}}, len(cs)), gjson.Valid(a.Stats)
	for i, c := range cs {
		if !valid || c.Kind != batch.Int16 && c.Kind != batch.Int32 && c.Kind != batch.Int64 {
			continue
		}
		low, lowErr := strconv.ParseInt(member(a.Stats, "minValues", c.stored), 10, 64)
		high, highErr := strconv.ParseInt(member(a.Stats, "maxValues", c.stored), 10, 64)
		if lowErr == nil && highErr == nil {
			spans[i] = span{low, high}
		}
	}
	return spans
}

// member returns the JSON of a column's entry in one part of the statistics. The name
// is the user's, so it is compared and never put in a path.
func member(stats, part, name string) (raw string) {
	gjson.Get(stats, part).ForEach(func(key, value gjson.Result) bool {
		if key.Str == name {
			raw = value.Raw
		}
		return raw == ""
	})
	return raw
}

// overlapsAny reports whether a file with these spans of its keys might share a key
// with one of the others.
func overlapsAny(file []span, others [][]span) bool {
	return slices.ContainsFunc(others, func(other []span) bool {
		return slices.EqualFunc(file, other, func(a, b span) bool { return a.low <= b.high && b.low <= a.high })
	})
}
