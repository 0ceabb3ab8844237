package suite

import (
	"strings"
	"testing"
)

func TestMistakesInObjects(t *testing.T) {
	const create = `create: {call: add, args: {title: "${new.text}"}}`
	for objects, want := range map[string]string{
		`a: {` + create + `, delete: {call: drop, args: {id: "${object.a}"}}}`:                     "",
		`a: {create: {call: add, args: {title: fixed}}}`:                                           "must hold ${new.text}",
		`a: {` + create + `, delete: {call: drop, args: {id: "${object.a}", v: "${current.v}"}}}`:  "it needs a read",
		`a: {` + create + `, delete: {call: drop, args: {id: "${object.a}", v: "${object.a.v}"}}}`: "write current.v",
		`a: {` + create + `, delete: {call: drop, args: {id: 7}}}`:                                 "the args of delete must hold ${object.a}",
		`a: {` + create + `, change: {call: edit, args: {id: "${object.a}"}, vary: [id]}}`:         "id names the run's object, so it cannot vary",
		`a: {` + create + `, read: {call: get, args: {id: "${object.b}"}}}`:                        `objects has no "b"`,
		`a: {create: {call: add, args: {title: "${new.text}", parent: "${object.a}"}}}`:            "no a can be made",
		`my-kind: {` + create + `}`: "only ASCII letters",
	} {
		_, err := Parse("suite.yaml", []byte("version: 1\nserver: {command: [s]}\nscenarios: [{name: s, steps: [explore: {}]}]\nobjects: {"+objects+"}"), nil)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: want %q, got %v", objects, want, err)
		}
	}
}
