package tds

import (
	"errors"
	"fmt"
	"unicode/utf8"
)

// appendCharacters converts text to UTF-8, and returns the rest of src from the
// first character that is invalid or incomplete.
func (t *target) appendCharacters(dst, src []byte) (out, rest []byte) {
	switch {
	case t.form == formUTF16:
		return appendUTF16(dst, src)
	case isASCII(src):
		return append(dst, src...), nil
	case t.page == nil:
		return dst, src
	}
	return t.page.append(dst, src)
}

// textError explains why the text from rest on cannot be converted.
func (t *target) textError(rest []byte) error {
	const keepBytes = "read the column as CAST(... AS varbinary(max)) in sqlReaderQuery"
	switch {
	case t.form == formUTF16 && len(rest) < 2:
		return errors.New("a value ends in half a UTF-16 unit; correct it, or " + keepBytes)
	case t.form == formUTF16:
		return fmt.Errorf("a value holds the unpaired surrogate U+%04X, half of a character, which UTF-8 cannot store; correct the value, or %s", le.Uint16(rest), keepBytes)
	case t.page == nil:
		return fmt.Errorf("the code page of its collation (locale 0x%04X, sort order %d) is unknown; read the column as CAST(... AS nvarchar(max)) in sqlReaderQuery", t.collation.locale(), t.collation.sortOrder)
	}
	return fmt.Errorf("a value holds the byte 0x%02X, which starts no character of code page %d there; correct the value, or %s", rest[0], t.page.number, keepBytes)
}

func isASCII(text []byte) bool {
	var all uint64
	if len(text) < 8 {
		for _, b := range text {
			all |= uint64(b)
		}
		return all < utf8.RuneSelf
	}
	all = le.Uint64(text[len(text)-8:])
	for ; len(text) >= 16; text = text[16:] {
		all |= le.Uint64(text) | le.Uint64(text[8:])
	}
	if len(text) >= 8 {
		all |= le.Uint64(text)
	}
	return all&0x8080808080808080 == 0
}
