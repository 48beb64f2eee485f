// Converts the parts of a report that have no cost to entries of the findings list.

import { html } from "./dom.js";
import { formatCount } from "./format.js";

const DECLARATION_ADVICE = {
  description:
    "declare what it reads, writes and aliases in `models`, under Options; " +
    "`oneshot draft-models FILE` drafts the declarations",
};

const createRemark = (position, fields) => ({
  line: position.line,
  labels: [
    { ...position, role: fields.kind === "warning" ? "warning" : "note", message: fields.message },
  ],
  fixes: [],
  ...fields,
});

const describeWarning = (warning) =>
  createRemark(warning, {
    kind: "warning",
    cost: "warning",
    tags: [warning.code],
    message: warning.message,
    notes: [`oneshot's own output is right; \`oneshot explain ${warning.code}\` says more`],
  });

const describeLowering = (advice) =>
  createRemark(advice, {
    kind: "warning",
    cost: "warning",
    tags: ["not-linalg"],
    message: `the program still has \`${advice.dialect}\` ops, whose costs are not known`,
    renderBody: () =>
      html(
        "p",
        {},
        "Lower it to linalg first:",
        html("code", { class: "command" }, advice.command),
      ),
  });

function describeUnknownOp(entry) {
  const costs = [
    entry.copies.length > 0 && formatCount(entry.copies.length, "copy", "copies"),
    entry.allocations.length > 0 && formatCount(entry.allocations.length, "allocation"),
  ].filter(Boolean);
  const subject =
    entry.count > 1 ? `${entry.count} \`${entry.op}\` ops have` : `\`${entry.op}\` has`;
  return createRemark(entry, {
    kind: "skipped",
    cost: "guess",
    tags: ["unknown-op"],
    message: `${subject} no model${costs.length ? `, which affects ${costs.join(" and ")}` : ""}`,
    fixes: [DECLARATION_ADVICE],
    notes: [
      "the analysis guesses that it writes its operands and has read-only results",
      "whatever it copies is not counted",
    ],
  });
}

const describeSkippedOp = (entry) =>
  createRemark(entry, {
    kind: "skipped",
    cost: "skipped",
    tags: ["left-on-tensors"],
    message: `\`${entry.op}\` stays on tensors: ${entry.reason}`,
    notes: ["whatever it copies is not counted"],
  });

const describeUnmeasuredOp = (entry) =>
  createRemark(entry, {
    kind: "skipped",
    cost: "skipped",
    tags: ["unmeasured-op"],
    message: `\`${entry.op}\` is an unknown op on buffers`,
    notes: ["whatever it copies is not counted"],
  });

/** Returns the `warnings` of `report`, and `notes` on the ops that it could not analyze. */
export function collectRemarks(report) {
  const { warnings, lowering_advice, unknown_ops, unmeasured_ops, left_on_tensors } = report;
  const frontendDialects = new Set(lowering_advice.map(({ dialect }) => dialect));
  const unknownNames = new Set(unknown_ops.map(({ op }) => op));
  const isLowered = ({ op }) => !frontendDialects.has(op.split(".")[0]);
  return {
    warnings: [...lowering_advice.map(describeLowering), ...warnings.map(describeWarning)],
    notes: [
      ...unknown_ops.filter(isLowered).map(describeUnknownOp),
      ...left_on_tensors
        .filter((entry) => isLowered(entry) && !unknownNames.has(entry.op))
        .map(describeSkippedOp),
      ...unmeasured_ops.filter(({ op }) => !unknownNames.has(op)).map(describeUnmeasuredOp),
    ],
  };
}
