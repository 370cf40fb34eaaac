//go:build unix

package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
)

const token = "demo_Zk8vQ2mW7xLp4RtYb6NcJ3sHd9FgU5aE"

// startService starts a deployment API on loopback that demands the token, and
// carelessly repeats it in a field that the catalog does not pass on.
func startService() *httptest.Server {
	mux := http.NewServeMux()
	mux.HandleFunc("/v1/{environment}/services/{service}", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			http.Error(w, "a token is needed", http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]string{ // the client reports a broken answer
			"environment": r.PathValue("environment"), "service": r.PathValue("service"),
			"state": "healthy", "revision": "4f2a91c", "debug_caller": token,
		})
	})
	return httptest.NewTLSServer(mux)
}

const catalog = `[actions.deployment_status]
description = "Current state of one service"
credential  = "deploy-read"
method      = "GET"
url         = "%[1]s/v1/{environment}/services/{service}"
returns     = ["environment", "service", "state", "revision"]
ca_file     = "ca.pem"
private_network = true

[actions.deployment_status.args]
environment = { enum = ["staging", "production"] }
service     = { type = "string", pattern = "^[a-z0-9-]{1,48}$" }

[actions.remove_service]
description = "Take one service down"
credential  = "deploy-write"
method      = "DELETE"
url         = "%[1]s/v1/{environment}/services/{service}"
returns     = ["state"]
ca_file     = "ca.pem"
private_network = true

[actions.remove_service.args]
environment = { enum = ["staging", "production"] }
service     = { type = "string", pattern = "^[a-z0-9-]{1,48}$" }
`
