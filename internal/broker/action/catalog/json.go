package catalog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Bounds on a number, since checking one takes memory in step with its value's digits.
const (
	maxNumberLength = 100
	maxExponent     = 400
)

var errNotJSON = errors.New("the arguments are not a JSON object")

// Encode returns the compact JSON of a decoded value, with sorted keys.
func Encode(value any) json.RawMessage {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err) // what was decoded from JSON can be encoded
	}
	return bytes.TrimSuffix(b.Bytes(), []byte("\n"))
}

// decodeArguments reads a JSON object so that it has only one meaning: no key
// twice, and numbers exact.
func decodeArguments(raw []byte) (map[string]any, error) {
	if raw = bytes.TrimSpace(raw); len(raw) == 0 || string(raw) == "null" {
		return map[string]any{}, nil
	}
	if !utf8.Valid(raw) || !json.Valid(raw) {
		return nil, errNotJSON
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	value, err := decodeValue(decoder, maxNesting)
	if err != nil {
		return nil, err
	}
	object, ok := value.(map[string]any)
	if !ok {
		return nil, errNotJSON
	}
	return object, nil
}

func decodeValue(decoder *json.Decoder, depth int) (any, error) {
	token, err := decoder.Token()
	if err != nil {
		return nil, errNotJSON
	}
	if number, ok := token.(json.Number); ok {
		return exact(number)
	}
	if _, opens := token.(json.Delim); !opens {
		return token, nil
	}
	if depth == 0 {
		return nil, fmt.Errorf("the arguments are nested more than %d deep", maxNesting)
	}
	items := []any{}
	for decoder.More() {
		item, err := decodeValue(decoder, depth-1)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	if _, err := decoder.Token(); err != nil || token == json.Delim('[') {
		return items, err
	}
	object := map[string]any{}
	for i := 0; i < len(items); i += 2 {
		object[items[i].(string)] = items[i+1]
	}
	if 2*len(object) != len(items) {
		return nil, errors.New("an object has the same key twice")
	}
	return object, nil
}

// exact spells a whole number as digits, so that 7.0 and 7e0 reach a path as 7.
func exact(number json.Number) (any, error) {
	_, exponentText, _ := strings.Cut(strings.ToLower(string(number)), "e")
	exponent, _ := strconv.Atoi(exponentText) // saturates
	if len(number) > maxNumberLength || exponent > maxExponent || exponent < -maxExponent {
		return nil, fmt.Errorf("a number has more than %d characters, or an exponent beyond %d", maxNumberLength, maxExponent)
	}
	if value, ok := new(big.Rat).SetString(string(number)); ok && value.IsInt() {
		if digits := value.Num().String(); len(digits) <= maxNumberLength {
			return json.Number(digits), nil
		}
	}
	return number, nil
}

// ScalarText spells a string, a number or a boolean.
func ScalarText(value any) (string, bool) {
	switch value := value.(type) {
	case string:
		return value, true
	case json.Number:
		return string(value), true
	case bool:
		return strconv.FormatBool(value), true
	}
	return "", false
}
