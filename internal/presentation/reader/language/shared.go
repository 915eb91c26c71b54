package language

import "slices"

// What follows lets scripts keep to the rules of the XML.

// SettingNames lists the attributes that <job> and <defaults> share.
func SettingNames() []string { return slices.Clone(settingNames) }

// Suggest offers the known keyword that a mistaken one may stand for.
func Suggest(word string, known []string, otherwise string) string {
	return suggestKeyword(word, known, otherwise)
}

// Fold gives the spellings of a column's name a common form.
func Fold(name string) string { return fold(name) }

// IsName reports whether a variable can have this name.
func IsName(text string) bool { return isName(text) }

// CheckVariableName refuses a name that data from outside the document may not set.
func CheckVariableName(name string) error { return checkVariableName(name) }

// CheckPath refuses what only a shell would take for the home folder.
func CheckPath(path string) error { return checkPath(path) }

// ParseBool reads a truth value.
func ParseBool(text string) (bool, error) { return parseBool(text) }

// Stem is a file's name without its folder and its last extension.
func Stem(path string) string { return stem(path) }
