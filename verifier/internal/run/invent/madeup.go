package invent

import (
	"fmt"
	"math"
	"regexp"
	"regexp/syntax"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/vocabulary"
)

var byFormat = map[string]string{
	"date": "2026-01-01", "date-time": "2026-01-01T00:00:00Z", "time": "00:00:00Z", "duration": "P1D", "email": "nobody@example.test",
	"hostname": "host.example.test", "ipv4": "192.0.2.1", "ipv6": "2001:db8::1", "uuid": "00000000-0000-4000-8000-000000000001",
	// These are pydantic's and zod's.
	"uuid1": "00000000-0000-1000-8000-000000000001", "uuid3": "00000000-0000-3000-8000-000000000001", "uuid4": "00000000-0000-4000-8000-000000000001",
	"uuid5": "00000000-0000-5000-8000-000000000001", "uuid7": "00000000-0000-7000-8000-000000000001",
	"ipvanyaddress": "192.0.2.1", "ipvanyinterface": "192.0.2.1/24", "ipv4interface": "192.0.2.1/24",
	"ipvanynetwork": "192.0.2.0/24", "ipv4network": "192.0.2.0/24", "cidrv4": "192.0.2.0/24", "ipv6network": "2001:db8::/32", "cidrv6": "2001:db8::/32",
}

// firstDayToWrite begins days that no record has yet, in case a date says which one to write. MySQL's TIMESTAMP ends in 2038.
var firstDayToWrite = time.Date(2037, 1, 1, 0, 0, 0, 0, time.UTC)

func (f Field) bound(key string, otherwise float64) float64 {
	if v := f.schema.Get(key); v.Type == gjson.Number {
		return v.Num
	}
	return otherwise
}

func (d *drafter) madeUp(f Field, depth int) any {
	switch f.Type() {
	case "object":
		return d.object(f.schema, depth)
	case "array":
		return d.list(f, depth)
	case "boolean":
		return d.schema.Writes && d.N%2 == 1
	case "integer", "number":
		return number(f, d.N)
	}
	return d.text(f)
}

// number returns the nth of the numbers within the bounds, counting from 1 if that is one of them.
func number(f Field, n int) any {
	step := f.bound("multipleOf", 0)
	above, below := f.bound("exclusiveMinimum", math.Inf(-1)), f.bound("exclusiveMaximum", math.Inf(1))
	low, high := max(f.bound("minimum", above), above), min(f.bound("maximum", below), below)
	if step <= 0 {
		if step = 1; f.Type() == "number" && high > low && high-low <= 2 {
			step = (high - low) / 4
		}
	}
	first, last := math.Ceil(low/step), math.Floor(high/step)
	if first*step <= above {
		first++
	}
	if last*step >= below {
		last--
	}
	start := min(max(1, first), last)
	if math.IsInf(start, 0) || math.IsNaN(start) {
		return int64(1)
	}
	value := (start + math.Mod(float64(n), max(1, min(last-start+1, 1000)))) * step
	if value == math.Trunc(value) && math.Abs(value) < 1<<53 {
		return int64(value)
	}
	return math.Round(value*1e9) / 1e9
}

// OtherNumbers returns values of a number that code tends to treat apart from 1. For a read those are
// the next one, as of a second page, and the largest size of a page. For a write they are one below zero, and one with a fraction.
func (f Field) OtherNumbers(reads bool) (values []any) {
	const largestPage = 1000
	switch most := f.bound("maximum", math.Inf(1)); {
	case f.Type() != "integer" && f.Type() != "number", f.IsSecretNumber():
	case !reads:
		if f.bound("minimum", -1) <= -1 && f.bound("exclusiveMinimum", -2) < -1 {
			values = append(values, int64(-1))
		}
		// A half is exact in binary, and fits a column with one decimal place.
		half := math.Ceil(max(1, f.bound("minimum", 1), f.bound("exclusiveMinimum", 1))) + 0.5
		if f.Type() == "number" && half < min(most, f.bound("exclusiveMaximum", most)) && math.Abs(math.Remainder(0.5, f.bound("multipleOf", 0.5))) < 1e-9 {
			values = append(values, half)
		}
	case most > 2 && most <= largestPage && vocabulary.PageSize.MatchString(f.Name):
		values = append(values, number(f, 1), int64(most))
	default:
		values = append(values, number(f, 1))
	}
	return values
}

// Empty returns "" for a text and 0 for a number, or nil if the schema rules that out.
func (f Field) Empty() any {
	switch isNumber := f.Type() == "integer" || f.Type() == "number"; {
	case f.Admits("") && f.bound("minLength", 0) == 0:
		return ""
	case isNumber && !f.IsChoice() && !f.IsSecretNumber() && f.bound("minimum", 0) <= 0 && f.bound("exclusiveMinimum", -1) < 0:
		return int64(0)
	}
	return nil
}

// SmallestPage returns the least number of items that a read can be asked for, if the argument says how many it returns.
func (f Field) SmallestPage() (size int64, isSize bool) {
	return int64(max(1, f.bound("minimum", 1))), vocabulary.PageSize.MatchString(f.Name) && (f.Type() == "integer" || f.Type() == "number") && !f.IsChoice()
}

func (d *drafter) text(f Field) string {
	format, writes, amount := f.format(), d.schema.Writes, fmt.Sprint(2+d.N%7)
	switch text, known := byFormat[format]; {
	case writes && (format == "email" || !known && vocabulary.Mail.MatchString(f.Name)):
		return d.Tag + "@example.test"
	case writes && strings.HasPrefix(format, "date") && known:
		return firstDayToWrite.AddDate(0, 0, d.N%365).Format(time.DateOnly) + text[len(time.DateOnly):]
	case format == "ipv4" || format == "ipvanyaddress" || !known && vocabulary.IP.MatchString(f.Name):
		return fmt.Sprint("192.0.2.", 1+d.N%254)
	case known:
		return text
	case format == "decimal":
		return amount
	case f.isAddress() && vocabulary.Host.MatchString(f.Name):
		return byFormat["hostname"]
	case f.isAddress():
		return "https://www.example.test/"
	case vocabulary.Mail.MatchString(f.Name):
		return byFormat["email"]
	}
	if tree, err := syntax.Parse(f.schema.Get("pattern").Str, syntax.Perl); err == nil && f.schema.Get("pattern").Exists() && !f.Admits(d.Tag) {
		return d.matching(f, shortest(tree), amount)
	}
	text := strings.Repeat("x", int(min(max(0, f.bound("minLength", 0)-float64(len(d.Tag))), maxText))) + d.Tag
	return text[len(text)-int(max(0, min(float64(len(text)), f.bound("maxLength", maxText)))):]
}

// matching returns a better text than the shortest that a pattern matches, if it has one. A write needs one that differs from call to call.
func (d *drafter) matching(f Field, shortest, amount string) string {
	better, day := shortest, firstDayToWrite.AddDate(0, 0, d.N%365).Format(time.DateOnly)
	switch last := strings.LastIndexAny(shortest, "1aA"); {
	case shortest == "":
		better = amount // a pattern may leave all its parts optional, as those for amounts do
	case d.schema.Writes && strings.HasPrefix(shortest, "1111-11-11"):
		better = day + shortest[len(day):]
	case d.schema.Writes && last >= 0:
		better = shortest[:last] + string(shortest[last]+byte(d.N%5)) + shortest[last+1:]
	}
	if isLegal, _ := regexp.MatchString(f.schema.Get("pattern").Str, better); isLegal {
		return better
	}
	return shortest
}

// list makes the shortest list that is not empty. Its items differ, where the schema lets them.
func (d *drafter) list(f Field, depth int) []any {
	tuple, rest := f.schema.Get("prefixItems").Array(), f.schema.Get("items")
	if rest.IsArray() { // as drafts before 2020 write a tuple
		tuple, rest = rest.Array(), f.schema.Get("additionalItems")
	}
	items, first := []any{}, d.Draw
	defer func() { d.Draw = first }()
	for i := range int(min(max(1, f.bound("minItems", 1), float64(len(tuple))), f.bound("maxItems", maxItems), maxItems)) {
		schema := rest
		if i < len(tuple) {
			schema = tuple[i]
		}
		if d.N = first.N + i; i > 0 {
			d.Tag = fmt.Sprint(i, first.Tag)
		}
		items = append(items, d.value(Field{Name: f.Name, schema: d.schema.resolve(schema, first.N)}, depth+1))
	}
	return items
}

// shortest returns a short text that a pattern matches.
func shortest(re *syntax.Regexp) string {
	switch re.Op {
	case syntax.OpLiteral:
		return string(re.Rune)
	case syntax.OpCharClass:
		for _, r := range "a1A" {
			for i := 0; i < len(re.Rune); i += 2 {
				if re.Rune[i] <= r && r <= re.Rune[i+1] {
					return string(r)
				}
			}
		}
		return string(re.Rune[:min(1, len(re.Rune))])
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return "a"
	case syntax.OpCapture, syntax.OpPlus, syntax.OpAlternate:
		return shortest(re.Sub[0])
	case syntax.OpRepeat:
		return strings.Repeat(shortest(re.Sub[0]), re.Min) // the parser bounds nested counts
	case syntax.OpConcat:
		var b strings.Builder
		for _, part := range re.Sub {
			b.WriteString(shortest(part))
		}
		return b.String()
	}
	return ""
}
