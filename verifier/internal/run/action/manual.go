package action

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/mcpverify/mcpverify/internal/typed"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// An Operator is the person at the terminal.
type Operator struct {
	Name string
	// Ask shows a question and returns the answer, which is not echoed if it is
	// hidden. It is nil where there is no terminal.
	Ask func(ctx context.Context, question string, hidden bool) (string, error)
}

var errNobody = errors.New("a person has to answer, and there is no terminal; run this at one")

// Confirm asks until the answer is yes or no.
func (o Operator) Confirm(ctx context.Context, question string) (bool, error) {
	if o.Ask == nil {
		return false, errNobody
	}
	for {
		answer, err := o.Ask(ctx, question+" [y/n]", false)
		if err != nil {
			return false, fmt.Errorf("the operator did not answer: %w", err)
		}
		if said := typed.YesOrNo(answer); said != typed.Neither {
			return said == typed.Yes, nil
		}
	}
}

func (r *Runner) manual(ctx context.Context, prompt expr.Template, scope *expr.Scope, purpose Purpose) (Result, error) {
	text, err := prompt.Render(scope)
	if err != nil {
		return Result{}, err
	}
	text = r.Secrets.Mask(strings.TrimSpace(text))
	if purpose == Issuing {
		return r.paste(ctx, text)
	}
	yes, err := r.Operator.Confirm(ctx, text)
	if err == nil && !yes {
		return Result{Rejection: fmt.Sprintf("the operator, %s, said no to: %s", r.Operator.Name, text)}, nil
	}
	return Result{Data: true, Statement: text}, err
}

func (r *Runner) paste(ctx context.Context, text string) (Result, error) {
	if r.Operator.Ask == nil {
		return Result{}, errNobody
	}
	key, err := r.Operator.Ask(ctx, text+" Then paste the new key:", true)
	if err != nil {
		return Result{}, err
	}
	// Without an answer here there is still a key to be revoked.
	id, _ := r.Operator.Ask(ctx, "The key's id, if the page shows one:", false)
	return Result{Data: map[string]any{"key": strings.TrimSpace(key), "key_id": strings.TrimSpace(id)}}, nil
}
