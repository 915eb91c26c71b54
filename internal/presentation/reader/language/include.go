package language

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"sluice/internal/presentation/reader/xmldoc"
)

// include compiles another file's content into b, as if it stood here.
func (c *compiler) include(e *xmldoc.Element, b *block) {
	c.check(e)
	path, root := c.openInclude(c.attribute(e, "file"))
	if root == nil {
		c.incomplete, c.namePrefixes[""] = true, true
		return
	}
	c.open = append(c.open, path)
	for _, name := range []string{"priority", "max-jobs"} {
		if _, ok := root.Lookup(name); ok {
			c.add(c.at(root), name+" has no effect on an included <workflow>", "set max-jobs on a <group>, and priority in <defaults>")
		}
	}
	if _, ok := root.Lookup("stall-after"); ok {
		c.add(c.at(root), "stall-after has no effect on an included <workflow>", "set it on the outermost one")
	}
	c.fill(b, root)
	c.open = c.open[:len(c.open)-1]
}

// openInclude returns a nil root after a problem.
func (c *compiler) openInclude(file *attribute) (path string, root *xmldoc.Element) {
	name, ok := c.text(file)
	if !ok {
		return "", nil
	}
	path, err := file.beside(name)
	if c.refuse(file, err) {
		return "", nil
	}
	if i := slices.IndexFunc(c.open, func(open string) bool { return filepath.Clean(open) == filepath.Clean(path) }); i >= 0 {
		c.add(file.at, "includes form a cycle: "+strings.Join(c.open[i:], " → ")+" → "+path, "remove one of them")
		return "", nil
	}
	if c.includes++; c.includes > maxIncludes {
		c.stop(file.at, fmt.Sprintf("there are more includes than the limit of %d", maxIncludes), "use <foreach>")
		return "", nil
	}
	data, err := c.read(file, path)
	if err == nil {
		data, err = xmldoc.Decode(path, data)
	}
	if err == nil {
		root, err = xmldoc.Parse(path, data)
	}
	if err == nil && root.Name != "workflow" {
		err = fmt.Errorf("the root of %s is <%s>; only a <workflow> can be included", path, root.Name)
	}
	if c.refuse(file, err) {
		return "", nil
	}
	return path, root
}

// read returns a file that an attribute names.
func (r *reading) read(a *attribute, path string) ([]byte, error) {
	// What is made of a file takes several times its size, each time it is read.
	const growth = 4
	data, err := r.files.Read(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w; paths are relative to the file that names them", brief(path), err)
	}
	r.spend(a.at, growth*len(data))
	return data, nil
}
