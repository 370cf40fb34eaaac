package catalog

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// A Tool is what an MCP client is told about an action.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	InputSchema json.RawMessage `json:"input_schema"`
	ReadOnly    bool            `json:"read_only"`
	Destructive bool            `json:"destructive"`
	Idempotent  bool            `json:"idempotent"`
}

// Tools returns the MCP tools, by name.
func (c *Catalog) Tools() []Tool {
	var tools []Tool
	var commands, diagnoses []*Entry
	for _, e := range c.Entries() {
		switch {
		case e.HTTP != nil:
			tools = append(tools, Tool{e.Name, cmp.Or(e.Description, e.Method+" "+e.Destination), Encode(e.args.schema()), e.ReadOnly, e.Destructive, e.Idempotent})
		case e.SSH.argv != nil:
			commands = append(commands, e)
		default:
			diagnoses = append(diagnoses, e)
		}
	}
	if len(commands) > 0 {
		tools = append(tools, execTool(commands))
	}
	if len(diagnoses) > 0 {
		tools = append(tools, diagnoseTool(diagnoses))
	}
	slices.SortFunc(tools, func(a, b Tool) int { return cmp.Compare(a.Name, b.Name) })
	return tools
}

// execTool puts each command's arguments in the description, since several
// clients refuse a schema that has alternatives at its top.
func execTool(entries []*Entry) Tool {
	tool := Tool{Name: ToolSSHExec, ReadOnly: true, Idempotent: true}
	commands, hostsOf := map[string]*Entry{}, map[string][]string{}
	for _, e := range entries {
		id := e.SSH.commandID
		commands[id], hostsOf[id] = e, append(hostsOf[id], e.SSH.hostID)
		tool.ReadOnly, tool.Idempotent = tool.ReadOnly && e.ReadOnly, tool.Idempotent && e.Idempotent
		tool.Destructive = tool.Destructive || e.Destructive
	}
	lines := []string{"Run a fixed command on a known host over SSH, and get its exit status and output. The commands:"}
	var schemas []any
	for _, id := range sortedKeys(commands) {
		e := commands[id]
		schemas = append(schemas, e.args.schema())
		lines = append(lines, fmt.Sprintf("- %s, on %s: %s. args: %s", id, strings.Join(hostsOf[id], ", "),
			strings.TrimSuffix(cmp.Or(e.Description, e.Command), "."), Encode(e.args.schema())))
	}
	tool.Description = strings.Join(lines, "\n")
	tool.InputSchema = Encode(objectSchema(map[string]any{
		"host_id":    hostSchema(entries),
		"command_id": map[string]any{"type": "string", "enum": sortedKeys(commands)},
		"args":       map[string]any{"type": "object", "description": "The arguments of the command", "anyOf": schemas},
	}, "host_id", "command_id"))
	return tool
}

func diagnoseTool(entries []*Entry) Tool {
	return Tool{
		Name: ToolSSHDiagnose, Destructive: true,
		Description: fmt.Sprintf("Run a free-form shell command on a known host. A person reads and confirms every call, so prefer %s where it has the command. "+
			"It is stopped after %s, and each output is cut at %d bytes.", ToolSSHExec, diagnoseTimeout, diagnoseOutput),
		InputSchema: Encode(objectSchema(map[string]any{
			"host_id": hostSchema(entries),
			"command": diagnoseSchema(),
		}, "host_id", "command")),
	}
}

func diagnoseSchema() map[string]any {
	return map[string]any{"type": "string", "minLength": 1, "maxLength": diagnoseCommand}
}

func hostSchema(entries []*Entry) map[string]any {
	ids := map[string]bool{}
	for _, e := range entries {
		ids[e.SSH.hostID] = true
	}
	return map[string]any{"type": "string", "enum": sortedKeys(ids)}
}
