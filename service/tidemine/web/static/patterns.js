// The top itemsets and the top rules.

import { byId } from "./dom.js";
import { percent, roughPercent, times, whole } from "./format.js";
import { itemNames, keyOf } from "./names.js";
import { Panel } from "./panel.js";
import { showRows } from "./rows.js";
import { change, isSubject, pick, state } from "./state.js";

const ROWS = 40;

const about = (isApproximate) => (isApproximate ? "≈" : "");

export class Itemsets extends Panel {
  #length = choice("itemset-length");

  question() {
    return {
      route: "itemsets",
      min_length: this.#length.value,
      min_support: state.floor,
      limit: ROWS,
    };
  }

  show({ itemsets, total, kind }) {
    const rows = itemsets.map(({ items, count, support, approximate }) => ({
      key: keyOf(items),
      label: () => [itemNames(items)],
      figure: about(approximate) + percent(support),
      remark: whole(count),
      title: "Support, and the number of transactions",
      isChosen: isSubject(items),
      pick: () => pick(items),
    }));
    showRows(this.body, rows);
    return {
      about: `${whole(total)} ${kind}`,
      empty: total ? "" : "No itemset of this length is frequent.",
    };
  }
}

export class Rules extends Panel {
  #order = choice("rule-order");

  question() {
    const { rules, engine } = state.job.settings;
    const flags = engine === "maximal" ? "--subsets and --rules" : "--rules";
    if (rules === "none") return { off: `The job makes no rules: see ${flags}.` };
    return { route: "rules", sort: this.#order.value, min_support: state.floor, limit: 2 * ROWS };
  }

  show({ rules, total }) {
    // A rule and its mirror image have the same lift, and would fill the list in pairs.
    const byItemset = Map.groupBy(rules, (rule) => keyOf(itemsOf(rule)));
    showRows(
      this.body,
      [...byItemset.values()].slice(0, ROWS).map(([best]) => ruleRow(best)),
    );
    const empty = total ? "" : "No rule meets the job's limits on support and confidence.";
    return { about: `${whole(total)} in all`, empty };
  }
}

const itemsOf = (rule) => [...rule.antecedent, ...rule.consequent].sort();

function ruleRow(rule) {
  return {
    key: keyOf(rule.antecedent) + keyOf(rule.consequent),
    label: () => [itemNames(rule.antecedent), itemNames(rule.consequent, "→ ")],
    figure: `${about(rule.approximate)}${times(rule.lift)} lift`,
    remark: `${roughPercent(rule.confidence)} of ${whole(rule.antecedent_count)}`,
    title: "Lift; and confidence, among the transactions that hold the first line",
    isChosen: isSubject(itemsOf(rule)),
    pick: () => pick(itemsOf(rule)),
  };
}

function choice(id) {
  byId(id).addEventListener("change", () => change());
  return byId(id);
}
