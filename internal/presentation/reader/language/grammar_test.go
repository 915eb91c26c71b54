package language

import (
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/beevik/etree"
)

// schemaForms reads the form of every element that the schema declares.
func schemaForms(t *testing.T) map[string]form {
	doc := etree.NewDocument()
	if err := doc.ReadFromFile("../../../../schemas/workflow.xsd"); err != nil {
		t.Fatal(err)
	}
	named := func(kind, name string) *etree.Element {
		return doc.Root().FindElement(kind + "[@name='" + name + "']")
	}
	var collect func(definition *etree.Element, f *form)
	collect = func(definition *etree.Element, f *form) {
		for _, part := range definition.ChildElements() {
			name, ref := part.SelectAttrValue("name", ""), part.SelectAttrValue("ref", "")
			switch {
			case ref != "":
				collect(named(part.Tag, ref), f)
			case part.Tag == "element":
				f.children = append(f.children, name)
			case part.Tag == "attribute" && part.SelectAttrValue("use", "") == "required":
				f.required = append(f.required, name)
			case part.Tag == "attribute":
				f.optional = append(f.optional, name)
			default:
				f.text = f.text || part.Tag == "simpleContent"
				collect(part, f)
			}
		}
	}
	forms := map[string]form{}
	for _, element := range doc.FindElements("//element") {
		var f form
		switch kind := element.SelectAttrValue("type", ""); kind {
		case "":
			collect(element, &f)
		default:
			collect(named("complexType", kind), &f)
		}
		forms[element.SelectAttrValue("name", "")] = f
	}
	return forms
}

func set(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

func TestSchemaAndGrammarAgree(t *testing.T) {
	normal := func(f form) form { return form{set(f.required), set(f.optional), set(f.children), f.text} }
	schema := schemaForms(t)
	if got, want := slices.Sorted(maps.Keys(schema)), slices.Sorted(maps.Keys(grammar)); !slices.Equal(got, want) {
		t.Fatalf("the schema has the elements %v, the grammar %v", got, want)
	}
	for name, f := range grammar {
		if got, want := normal(schema[name]), normal(f); !reflect.DeepEqual(got, want) {
			t.Errorf("<%s> is %+v in the schema, but %+v in the grammar", name, got, want)
		}
	}
}

func TestEverySettingHasAParser(t *testing.T) {
	want := set(append([]string{"module", "slurm", "pbs"}, settingNames...))
	if got := slices.Sorted(maps.Keys(settingParsers)); !slices.Equal(got, want) {
		t.Errorf("there are parsers for %v, want %v", got, want)
	}
}
