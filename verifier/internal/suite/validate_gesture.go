package suite

import (
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/spelling"
)

// roles are those of ARIA 1.2 that Chromium reports; its img is image.
var roles = strings.Fields(`alert alertdialog application article banner blockquote button caption cell checkbox code
	columnheader combobox complementary contentinfo definition deletion dialog document emphasis feed figure form generic
	grid gridcell group heading image insertion link list listbox listitem log main mark marquee math menu menubar menuitem
	menuitemcheckbox menuitemradio meter navigation note option paragraph progressbar radio radiogroup region row rowgroup
	rowheader scrollbar search searchbox separator slider spinbutton status strong subscript superscript switch tab table
	tablist tabpanel term textbox time timer toolbar tooltip tree treegrid treeitem`)

func (v *validator) gesture(g *Gesture) {
	for verb, e := range map[string]*Element{"see": g.See, "click": g.Click, "fill": g.Fill, "read": g.Read} {
		if e == nil {
			continue
		}
		if v.oneOf(&e.Source, "an element", "role", "test_id") == "test_id" {
			v.refuse(&e.Source, "test_id", "name")
		}
		for key, owner := range map[string]string{"hidden": "see", "value": "fill", "into": "read"} {
			if verb != owner {
				v.refuse(&e.Source, verb, key)
			}
		}
		// No element has a misspelled role, so it would always be hidden.
		if hint := spelling.Nearest(e.Role, roles); e.Hidden && e.Role != "" && hint != "" && !slices.Contains(roles, e.Role) {
			v.add(e.entry("role").value, "unknown role %q%s", e.Role, hint)
		}
		if verb == "fill" && !e.Value.IsSet() {
			v.add(e.node, `"value" is missing`)
		}
	}
}
