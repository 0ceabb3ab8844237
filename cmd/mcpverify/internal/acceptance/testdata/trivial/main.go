// Trivial is an MCP server that costs next to nothing, so that a benchmark
// measures its client. With an argument it serves HTTP at that address, and with a
// second it logs each call to that file, the 5,000th under a wrong name.
package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"time"
)

func answer(w io.Writer, message []byte) {
	var request struct {
		ID     json.RawMessage
		Method string
		Params struct {
			ProtocolVersion string
			Arguments       struct{ Text json.RawMessage }
		}
	}
	if json.Unmarshal(message, &request) != nil || request.ID == nil {
		return
	}
	reply := `"error":{"code":-32601,"message":"no such method"}`
	switch request.Method {
	case "initialize":
		reply = fmt.Sprintf(`"result":{"protocolVersion":%q,"capabilities":{"tools":{}},"serverInfo":{"name":"trivial","version":"1"}}`, request.Params.ProtocolVersion)
	case "tools/list":
		reply = `"result":{"tools":[{"name":"echo","inputSchema":{"type":"object"}}]}`
	case "tools/call":
		reply = fmt.Sprintf(`"result":{"content":[{"type":"text","text":%s}]}`, request.Params.Arguments.Text)
	}
	fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`+"\n", request.ID, reply)
}

func main() {
	if len(os.Args) == 1 {
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			answer(os.Stdout, lines.Bytes())
		}
		return
	}
	listener, err := net.Listen("tcp", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	var calls atomic.Int64
	var trail *os.File
	if len(os.Args) > 2 {
		if trail, err = os.Create(os.Args[2]); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Printf("http://%s/mcp\n", listener.Addr())
	http.HandleFunc("POST /mcp", func(w http.ResponseWriter, r *http.Request) {
		message, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "application/json")
		if len(os.Args) > 2 && bytes.Contains(message, []byte("tools/call")) {
			user := 1
			if calls.Add(1) == 5000 {
				user = 2
			}
			fmt.Fprintf(trail, `{"ts":%q,"actor":"agent","user":%d,"action":"echo","context":{"agent_id":"k1","agent_name":"nightly","auth_method":"api_key","request_id":%q}}`+"\n",
				time.Now().Format(time.RFC3339Nano), user, r.Header.Get("X-Request-Id"))
		}
		answer(w, message)
	})
	log.Fatal(http.Serve(listener, nil))
}
