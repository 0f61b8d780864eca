//! Bounds a rule's work on one object beforehand, since CEL cannot be stopped once it runs.
//!
//! This takes every branch that the rule might, and only counts. A step is about a byte copied.

use std::rc::Rc;

use cel::IdedExpr;
use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue, operators};
use regex::RegexBuilder;
use serde_json::Value;

use super::FIELDS;

const STEPS: u64 = 50_000_000;
/// For a value beside its text, and for evaluating one part of an expression.
const UNIT: u64 = 50;
/// Sizes of a compiled pattern. The last is the most that the `regex` crate allows.
const PATTERNS: [u64; 4] = [4 << 10, 64 << 10, 1 << 20, 10 << 20];

/// The most that a value can be.
#[derive(Clone)]
struct Bound<'a> {
    size: u64,
    /// How many items or keys it has.
    count: u64,
    within: Within<'a>,
}

#[derive(Clone)]
enum Within<'a> {
    /// It is one of these parts of the object.
    Parts(Rc<[&'a Value]>),
    /// It is a list of these.
    Items(Rc<Bound<'a>>),
    Unknown,
}

struct Count<'a> {
    left: u64,
    /// How often the loops around the current part repeat it.
    times: u64,
    variables: Vec<(&'a str, Bound<'a>)>,
}

pub(super) fn is_affordable(rule: &IdedExpr, live: &Value) -> bool {
    let fields = FIELDS.map(|field| (field, &live[field]));
    let variables = fields.into_iter().chain([("self", live)]).map(|(name, it)| (name, Bound::one_of(vec![it])));
    Count { left: STEPS, times: 1, variables: variables.collect() }.visit(rule).is_some()
}

impl<'a> Bound<'a> {
    fn any(size: u64) -> Self {
        Self { size, count: size / UNIT, within: Within::Unknown }
    }

    fn list(size: u64, count: u64, item: Self) -> Self {
        Self { size, count, within: Within::Items(item.into()) }
    }

    fn one_of(parts: Vec<&'a Value>) -> Self {
        let size = parts.iter().map(|part| size(part)).max().unwrap_or(UNIT);
        let count = parts.iter().map(|part| members(part).count()).max().unwrap_or(0) as u64;
        Self { size, count, within: Within::Parts(parts.into()) }
    }

    fn either(self, other: Self) -> Self {
        let (size, count) = (self.size.max(other.size), self.count.max(other.count));
        // A scalar or an empty list says nothing of what the other holds.
        let within = match (self.size <= UNIT, other.size <= UNIT) {
            (true, _) => other.within,
            (_, true) => self.within,
            _ => Within::Unknown,
        };
        Self { size, count, within }
    }
}

impl<'a> Count<'a> {
    fn spend(&mut self, steps: u64) -> Option<()> {
        self.left = self.left.checked_sub(steps.checked_mul(self.times)?)?;
        Some(())
    }

    fn visit(&mut self, expression: &'a IdedExpr) -> Option<Bound<'a>> {
        self.spend(UNIT)?;
        Some(match &expression.expr {
            Expr::Ident(name) => {
                let known = self.variables.iter().rfind(|(known, _)| *known == name.as_str());
                known.map_or(Bound::any(UNIT), |(_, bound)| bound.clone())
            }
            Expr::Literal(LiteralValue::String(text)) => Bound::any(UNIT + text.inner().len() as u64),
            Expr::Literal(LiteralValue::Bytes(bytes)) => Bound::any(UNIT + bytes.inner().len() as u64),
            Expr::Literal(_) | Expr::Unspecified => Bound::any(UNIT),
            Expr::Select(select) => {
                let holder = self.visit(&select.operand)?;
                if select.test { Bound::any(UNIT) } else { self.member(&holder, Some(&select.field))? }
            }
            Expr::List(list) => {
                let (items, size) = self.operands(&list.elements)?;
                self.spend(size)?;
                Bound::list(size, items.len() as u64, items.into_iter().fold(Bound::any(0), Bound::either))
            }
            Expr::Map(map) => {
                let parts = map.entries.iter().flat_map(|entry| match &entry.expr {
                    EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
                    EntryExpr::StructField(field) => vec![&field.value],
                });
                let (_, size) = self.operands(parts)?;
                self.spend(size)?;
                Bound::any(size)
            }
            // No type is declared, so it fails before its fields are looked at.
            Expr::Struct(_) => Bound::any(UNIT),
            Expr::Call(call) => self.call(call)?,
            Expr::Comprehension(each) => self.repeat(each)?,
        })
    }

    /// Each one's bound, and the size of a list of them.
    fn operands(&mut self, parts: impl IntoIterator<Item = &'a IdedExpr>) -> Option<(Vec<Bound<'a>>, u64)> {
        let bounds: Vec<_> = parts.into_iter().map(|part| self.visit(part)).collect::<Option<_>>()?;
        let size = bounds.iter().try_fold(UNIT, |sum, bound| sum.checked_add(bound.size))?;
        Some((bounds, size))
    }

    /// The member of this name, or else any.
    fn member(&mut self, holder: &Bound<'a>, name: Option<&str>) -> Option<Bound<'a>> {
        if let Within::Parts(parts) = &holder.within {
            self.left = self.left.checked_sub(UNIT * parts.len() as u64)?;
        }
        let parts: Vec<_> = match (&holder.within, name) {
            (Within::Parts(parts), Some(name)) => parts.iter().filter_map(|part| part.get(name)).collect(),
            (Within::Parts(parts), None) => parts.iter().flat_map(|part| members(part)).collect(),
            (Within::Items(item), _) => return Some((**item).clone()),
            (Within::Unknown, _) => return Some(Bound::any(holder.size)),
        };
        // Counting is work too, though it is done once.
        self.left = self.left.checked_sub(parts.iter().map(|part| size(part)).sum::<u64>() / 8)?;
        Some(Bound::one_of(parts))
    }

    fn call(&mut self, call: &'a CallExpr) -> Option<Bound<'a>> {
        let (operands, sum) = self.operands(call.target.as_deref().into_iter().chain(&call.args))?;
        let literal = call.args.last().and_then(|last| match &last.expr {
            Expr::Literal(LiteralValue::String(text)) => Some(text.inner()),
            _ => None,
        });
        let text = |bound: &Bound| bound.size.saturating_sub(UNIT) + 1;
        let result = match (call.func_name.as_str(), &operands[..]) {
            (operators::CONDITIONAL, [_, first, second]) | ("orValue" | "or", [first, second]) => {
                return Some(first.clone().either(second.clone()));
            }
            (operators::INDEX | operators::OPT_INDEX | operators::OPT_SELECT, [holder, key]) => {
                let member = self.member(holder, literal)?;
                // An optional holds a copy.
                let copied = if call.func_name == operators::INDEX { 0 } else { holder.size };
                return self.spend(key.size + copied).map(|()| member);
            }
            (operators::ADD, [first, second]) => {
                Bound { size: sum, count: first.count + second.count, ..first.clone().either(second.clone()) }
            }
            ("size", _) => return self.spend(sum / 64).map(|()| Bound::any(UNIT)),
            ("matches", [subject, _]) => {
                let pattern = literal.map_or(PATTERNS[3], compiled_size);
                return self.spend(subject.size.checked_mul(pattern / 1024)? + 2 * pattern).map(|()| Bound::any(UNIT));
            }
            ("indexOf" | "lastIndexOf", [subject, sought, ..]) => {
                return self.spend(text(subject).checked_mul(text(sought) + 4)?).map(|()| Bound::any(UNIT));
            }
            ("replace", [subject, _, with, ..]) => Bound::any(text(subject).checked_mul(text(with))?.checked_add(sum)?),
            ("join", [list, with]) => Bound::any(list.count.checked_mul(text(with))?.checked_add(sum)?),
            ("split", [subject, ..]) => {
                Bound::list(text(subject).checked_mul(UNIT + 1)? + UNIT, text(subject), Bound::any(subject.size))
            }
            // A number can print as hundreds of digits, and a byte as an escape.
            ("format" | "quote" | "string", _) => Bound::any(sum.checked_mul(10)?),
            (name, _) if name.ends_with('_') || name.starts_with('@') => {
                return self.spend(sum).map(|()| Bound::any(UNIT));
            }
            _ => Bound::any(sum),
        };
        self.spend(result.size).map(|()| result)
    }

    fn repeat(&mut self, each: &'a ComprehensionExpr) -> Option<Bound<'a>> {
        let (range, start) = (self.visit(&each.iter_range)?, self.visit(&each.accu_init)?);
        self.spend(start.size)?;
        let item = match &range.within {
            // A map gives its keys.
            Within::Parts(parts) if parts.iter().any(|part| part.is_object()) => {
                let keys = parts.iter().filter_map(|part| part.as_object()).flat_map(|map| map.keys());
                let key = Bound::any(UNIT + keys.map(String::len).max().unwrap_or(0) as u64);
                let has_lists = parts.iter().any(|part| part.is_array()) || each.iter_var2.is_some();
                if has_lists { key.either(self.member(&range, None)?) } else { key }
            }
            _ => self.member(&range, None)?,
        };
        let (outside, known) = (self.times, self.variables.len());
        self.times = outside.checked_mul(range.count.max(1))?;
        self.spend(item.size)?;
        self.variables.push((&each.accu_var, start.clone()));
        self.variables.extend([&each.iter_var].into_iter().chain(&each.iter_var2).map(|it| (&**it, item.clone())));
        self.visit(&each.loop_cond)?;
        let step = self.visit(&each.loop_step)?;
        self.times = outside;
        self.variables.truncate(known);
        let gathered = match &each.accu_init.expr {
            _ if range.count == 0 => start,
            // Each round of `map` or `filter` adds what the first did.
            Expr::List(_) => Bound { size: step.size.checked_mul(range.count)?, count: range.count, ..step },
            _ => start.either(step),
        };
        self.variables.push((&each.accu_var, gathered));
        let result = self.visit(&each.result)?;
        self.variables.truncate(known);
        self.spend(result.size).map(|()| result)
    }
}

/// The library compiles a pattern for each call.
fn compiled_size(pattern: &str) -> u64 {
    let fits = |size: &u64| RegexBuilder::new(pattern).size_limit(*size as usize).build().is_ok();
    PATTERNS[..3].iter().copied().find(fits).unwrap_or(PATTERNS[3])
}

fn members(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|map| map.values()))
}

fn size(value: &Value) -> u64 {
    let keys = value.as_object().into_iter().flat_map(|map| map.keys()).map(|key| UNIT + key.len() as u64);
    UNIT + value.as_str().map_or(0, str::len) as u64 + keys.chain(members(value).map(size)).sum::<u64>()
}
