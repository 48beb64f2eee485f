"""Compiles an op's format string into directives when the op is first parsed or printed.

The language is that of MLIR's declarative assembly format:

    `word`                      a keyword or punctuation; `` is no space, ` ` a space,
                                and `\\n` a newline
    $name                       operands, an attribute, a region or a successor
    type($name)                 the types of operands or results
    functional-type(a, results) `(types) -> types`, where `a` is `operands` or one group
    attr-dict                   the remaining attributes; also attr-dict-with-keyword
    (... x^ ...)?               an optional group, printed if `x` is set; (...):(...)? has an else

Extensions:

    mixed($name, $static)       `[%i, 4]`
    arrow-results               `-> types`, if there are results; arrow-results-list always has ()
    any other word              a directive from the op's `custom`; for syntax that depends on the
                                LLVM release, see `ir.syntax.versioned_directives`
"""

from typing import Final, final

from ir.core.constraints import AS_FLAG
from ir.core.diagnostics import IRError
from ir.core.op_definition import OpDefinition, ValueGroup
from ir.core.traits import SYMBOL
from ir.core.versions import NEWEST_VERSION, OLDEST_VERSION
from ir.syntax import directives as d
from ir.syntax.directives import Directive
from ir.syntax.lalr import Actions, Children, Grammar
from ir.syntax.terminals import AssemblyFormatScanner
from ir.syntax.versioned_directives import (
    InspectChanges,
    VersionedDirective,
    VersionedFormat,
    VersionSwitch,
)

_GRAMMAR: Final[Grammar] = Grammar("assembly_format", AssemblyFormatScanner())


def get_directives(definition: OpDefinition) -> list[Directive]:
    """Return the directives of the format of `definition`, compiling them on first use."""
    compiled = definition.compiled_format
    if compiled is None:
        compiled = definition.compiled_format = _FormatCompiler(definition).compile()
    return compiled


def _add_templated_prefix(directives: list[Directive]) -> list[Directive]:
    """Group the leading context-free `directives`, if they cost more than a template lookup."""
    prefix: list[Directive] = []
    for directive in directives:
        if not directive.is_context_free():
            break
        prefix.append(directive)
    if len([directive for directive in prefix if not isinstance(directive, d.Literal)]) < 2:
        return directives
    return [d.TemplatedPrefix(prefix), *directives[len(prefix) :]]


@final
class _FormatNode:
    def __init__(self, kind: str, text: str, children: list[_FormatNode]) -> None:
        self.kind = kind
        self.text = text
        self.children = children
        self.else_children: list[_FormatNode] = []
        self.is_anchor = False


@final
class FormatNodeBuilder(Actions):
    def build_literal(self, children: Children) -> _FormatNode:
        return _FormatNode("literal", children[0][1:-1], [])

    def build_variable(self, children: Children) -> _FormatNode:
        return _FormatNode("variable", children[0][1:], [])

    def build_directive(self, children: Children) -> _FormatNode:
        return _FormatNode(
            "call", children[0].rstrip("("), children[1] if len(children) > 1 else []
        )

    def mark_anchor(self, children: Children) -> _FormatNode:
        node: _FormatNode = children[0]
        node.is_anchor = True
        return node

    def build_optional_group(self, children: Children) -> _FormatNode:
        node = _FormatNode("group", "", children[0])
        node.else_children = children[1] if len(children) > 1 else []
        return node


@final
class _FormatCompiler:
    def __init__(self, definition: OpDefinition) -> None:
        self.definition = definition
        self.attr_dicts: list[d.AttrDict] = []
        # MLIR's spacing rules depend on the previously printed element.
        self.should_emit_space = True
        self.is_after_punctuation = False

    def compile(self) -> list[Directive]:
        compiled = self._compile_text(self.definition.format)
        elided_attrs = frozenset(
            [name for directive in compiled for name in directive.get_elided_attrs()]
        )
        elided_by_version: dict[int, frozenset[str]] = {}
        for directive in compiled:
            if isinstance(directive, VersionedDirective):
                for version in range(OLDEST_VERSION, NEWEST_VERSION + 1):
                    names = elided_by_version.get(version, elided_attrs)
                    elided_by_version[version] = names.union(directive.get_printed_attrs(version))
        for dictionary in self.attr_dicts:
            dictionary.elided, dictionary.elided_by_version = elided_attrs, elided_by_version
        if not self.definition.has_any_trait(SYMBOL):  # Its name makes each such op unique.
            compiled = _add_templated_prefix(compiled)
        changes = self.definition.changes
        return [*compiled, InspectChanges(changes)] if changes else compiled

    def _compile_text(self, text: str) -> list[Directive]:
        nodes = _GRAMMAR.parse("elements", text, 0, len(text), FormatNodeBuilder()) if text else []
        return self._compile_sequence(nodes, [])

    def _compile_version_switch(self, declaration: VersionedFormat) -> Directive:
        saved_spacing = self.should_emit_space, self.is_after_punctuation
        elements = self._compile_text(declaration.format)
        self.should_emit_space, self.is_after_punctuation = saved_spacing
        other_elements = self._compile_text(declaration.otherwise)
        return VersionSwitch(declaration.versions, elements, other_elements)

    def _compile_sequence(
        self, nodes: list[_FormatNode], anchors: list[Directive]
    ) -> list[Directive]:
        compiled: list[Directive] = []
        for node in nodes:
            if node.kind == "literal":
                compiled.append(self._compile_literal(node.text))
                continue
            directive = self._compile_self_spacing(node)
            if directive is None:
                directive = self._compile_directive(node)
                needs_space = self.should_emit_space or not self.is_after_punctuation
                if needs_space and compiled and isinstance(last := compiled[-1], d.Literal):
                    last.printed_text += " "
                elif needs_space:
                    compiled.append(d.Literal("", " "))
                self.should_emit_space, self.is_after_punctuation = True, False
            compiled.append(directive)
            if node.is_anchor:
                anchors.append(directive)
        return compiled

    def _compile_literal(self, token: str) -> Directive:
        if token in ("", " ", "\\n", "\n"):
            self.should_emit_space, self.is_after_punctuation = False, True
            return d.Literal("", token) if token in ("", " ") else d.Newline()
        if not token.isascii():
            raise IRError("a literal must be ASCII")
        unspaced_tokens = ">)}]," if self.is_after_punctuation else "<>(){}[],"
        needs_space = self.should_emit_space and (len(token) > 1 or token not in unspaced_tokens)
        self.should_emit_space = len(token) > 1 or token not in "<({["
        self.is_after_punctuation = not (token[0].isalpha() or token[0] == "_")
        return d.Literal(token, " " + token if needs_space else token)

    def _compile_self_spacing(self, node: _FormatNode) -> Directive | None:
        """Compile `node` if it prints its own leading space, else return None."""
        name = node.text
        if node.kind == "group":
            return self._compile_optional_group(node)
        if node.kind == "variable":
            spec = self.definition.attrs.get(name)
            return (
                d.AttrDirective(name, spec) if spec is not None and spec.syntax == AS_FLAG else None
            )
        directive = self.definition.custom.get(name)
        if name in ("attr-dict", "attr-dict-with-keyword"):
            directive = d.AttrDict("attributes" if name.endswith("keyword") else "")
        elif name in ("arrow-results", "arrow-results-list"):
            directive = d.ArrowResults(name.endswith("list"))
        elif isinstance(directive, VersionedFormat):
            directive = self._compile_version_switch(directive)
        if isinstance(directive, d.AttrDict):
            self.attr_dicts.append(directive)
        if directive is not None:
            self.should_emit_space, self.is_after_punctuation = True, False
        return directive

    def _compile_optional_group(self, node: _FormatNode) -> Directive:
        saved_spacing = self.should_emit_space, self.is_after_punctuation
        anchors: list[Directive] = []
        then_elements = self._compile_sequence(node.children, anchors)
        if len(anchors) != 1:
            raise IRError("an optional group needs exactly one element marked with `^`")
        if node.else_children:
            self.should_emit_space, self.is_after_punctuation = saved_spacing
        return d.OptionalGroup(
            then_elements, self._compile_sequence(node.else_children, []), anchors[0]
        )

    def _compile_directive(self, node: _FormatNode) -> Directive:
        definition, name, arguments = self.definition, node.text, node.children
        if node.kind == "variable":
            if name in definition.attrs:
                return d.AttrDirective(name, definition.attrs[name])
            if name in definition.regions:
                return d.RegionDirective(definition.regions.index(name))
            if name in definition.successors:
                return d.SuccessorDirective(definition.successors.index(name))
            if not self._get_value_group(node).is_result:
                return d.OperandsDirective(self._get_value_group(node))
        elif name == "type" and len(arguments) == 1:
            return d.TypesDirective(self._get_value_group(arguments[0]))
        elif name == "qualified" and len(arguments) == 1:
            return self._compile_directive(arguments[0])
        elif name == "functional-type" and len(arguments) == 2:
            has_all_operands = arguments[0].kind == "call" and arguments[0].text == "operands"
            return d.FunctionalType(
                None if has_all_operands else self._get_value_group(arguments[0])
            )
        elif name == "mixed" and len(arguments) == 2:
            return d.MixedList(self._get_value_group(arguments[0]).name, arguments[1].text)
        raise IRError(f"`{name}` is not a valid directive, or has invalid arguments")

    def _get_value_group(self, node: _FormatNode) -> ValueGroup:
        if node.text not in self.definition.groups:
            raise IRError(f"the format names `${node.text}`, which is not declared")
        return self.definition.groups[node.text]
