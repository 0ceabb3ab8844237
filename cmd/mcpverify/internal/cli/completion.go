package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (*completionCommand) Help() string {
	return `Examples:

    source <(mcpverify completion bash)
    mcpverify completion fish > ~/.config/fish/completions/mcpverify.fish`
}

func (c *completionCommand) Run(k *kong.Context) error {
	var names, cases, fish []string
	for _, command := range k.Model.Children {
		if command.Hidden {
			continue
		}
		var flags []string
		for _, flag := range slices.Concat(command.AllFlags(true)...) {
			flags = append(flags, "--"+flag.Name)
			fish = append(fish, fmt.Sprintf("complete -c mcpverify -n '__fish_seen_subcommand_from %s' -l %s", command.Name, flag.Name))
		}
		names, cases = append(names, command.Name), append(cases, fmt.Sprintf("    %s) words='%s' ;;", command.Name, strings.Join(flags, " ")))
	}
	if c.Shell == "fish" {
		fmt.Fprintf(stdout, "complete -c mcpverify -f -n __fish_use_subcommand -a '%s'\n%s\n", strings.Join(names, " "), strings.Join(fish, "\n"))
		return nil
	}
	if c.Shell == "zsh" {
		fmt.Fprintln(stdout, "autoload -U +X bashcompinit && bashcompinit")
	}
	fmt.Fprintf(stdout, `_mcpverify() {
  local word=${COMP_WORDS[COMP_CWORD]} words=
  if [ "$COMP_CWORD" = 1 ]; then words='%s'; elif [[ $word == -* ]]; then case ${COMP_WORDS[1]} in
%s
  esac; fi
  COMPREPLY=($(compgen -W "$words" -- "$word"))
}
complete -o default -F _mcpverify mcpverify
`, strings.Join(names, " "), strings.Join(cases, "\n"))
	return nil
}
