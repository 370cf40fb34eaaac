package catalog

import (
	"errors"
	"fmt"
	"maps"
	"strings"
)

// stringArguments returns required arguments of the SSH tools.
func stringArguments(given map[string]any, names ...string) (texts []string, err error) {
	for _, name := range names {
		text, ok := given[name].(string)
		if !ok || strings.TrimSpace(text) == "" {
			err = errors.Join(err, fmt.Errorf("%s is required, as a string", name))
		}
		texts = append(texts, text)
	}
	return texts, err
}

func (c *Catalog) bindExec(call *Call, given map[string]any) error {
	ids, malformed := stringArguments(given, "host_id", "command_id")
	inner, isObject := given["args"].(map[string]any)
	if !isObject {
		inner = map[string]any{}
	}
	args, known := c.commands[ids[1]]
	v, invalid := args.check(inner)

	// Unknown keys are shown, unless they may be a sensitive argument out of place.
	shown := values{args, maps.Clone(given)}.shown()
	for key, value := range given {
		if key == "host_id" || key == "command_id" {
			shown[key] = value
		} else if !known || key == "args" {
			shown[key] = hidden(value)
		}
	}
	if known && (isObject || given["args"] == nil && len(v.given) > 0) {
		shown["args"] = v.shown()
	}
	call.ShownArgs, call.Sensitive = shown, v.sensitive()

	if !isObject && given["args"] != nil {
		malformed = errors.Join(malformed, errors.New("args must be an object"))
	}
	if err := errors.Join(unknownKeys(given, "host_id", "command_id", "args"), malformed); err != nil {
		return err
	}
	entry := c.entries[ToolSSHExec+":"+ids[0]+":"+ids[1]]
	if entry == nil {
		return fmt.Errorf("command %q on host %q is %w", ids[1], ids[0], ErrNotOffered)
	}
	call.Entry, call.ShownDestination = entry, entry.Destination
	if size := len(Encode(inner)); size > entry.maxArgs {
		shown["args"] = ByLength(size)
		return tooLarge(size, entry.maxArgs)
	}
	if invalid != nil {
		return invalid
	}
	return v.commandLine(call)
}

func (v values) commandLine(call *Call) error {
	var words, shownWords []string
	shown := v.shown()
	for _, t := range call.Entry.SSH.argv {
		word, err := v.fill(t, nil)
		if err != nil {
			return err
		}
		if strings.ContainsRune(word, 0) {
			return fmt.Errorf("%s cannot have a NUL character", t)
		}
		// Not even after "--": that may have ended the options of sudo, and not
		// those of the program that it runs.
		if strings.HasPrefix(word, "-") && t[0].arg != "" && (v.given[t[0].arg] == "" || !v.args[t[0].arg].offers(v.given[t[0].arg])) {
			return fmt.Errorf("%s cannot start with a dash, since it would pass for an option", t[0].arg)
		}
		words = append(words, word)
		shownWords = append(shownWords, t.fill(func(name string) string {
			text, _ := scalarText(shown[name])
			return text
		}))
	}
	call.Command, call.ShownCommand = quoteCommand(words), quoteCommand(shownWords)
	return nil
}

func (c *Catalog) bindDiagnose(call *Call, given map[string]any) error {
	call.ShownArgs = given
	texts, malformed := stringArguments(given, "host_id", "command")
	if err := errors.Join(unknownKeys(given, "host_id", "command"), malformed); err != nil {
		return err
	}
	host, command := texts[0], texts[1]
	if call.Entry = c.entries[ToolSSHDiagnose+":"+host]; call.Entry == nil {
		return fmt.Errorf("%s on host %q is %w", ToolSSHDiagnose, host, ErrNotOffered)
	}
	call.ShownDestination = call.Entry.Destination
	if len(command) > diagnoseCommand || strings.ContainsRune(command, 0) {
		return fmt.Errorf("the command may have up to %d bytes, and no NUL character", diagnoseCommand)
	}
	call.Command, call.ShownCommand = command, command
	return nil
}
