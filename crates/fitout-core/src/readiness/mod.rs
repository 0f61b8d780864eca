//! `spec.health`: an add-on's own rules for when an object is ready, written in CEL.

mod cost;

use std::collections::HashMap;
use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue};
use cel::parser::PrattParser;
use cel::{Context, Env, ExecutionError, IdedExpr};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::diagnostic::did_you_mean;
use crate::health::{self, Health};
use crate::limits;
use crate::object::ObjectId;

/// The object's fields that are variables too, as in Flux. `self` is the whole of it.
const FIELDS: [&str; 6] = ["apiVersion", "kind", "metadata", "spec", "status", "data"];
const TYPES: [&str; 10] = ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"];
/// What the names of functions such as `optional.of` begin with.
const LIBRARIES: [&str; 2] = ["optional", "strings"];

static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut environment = Env::stdlib();
    environment.add_extension(cel::extensions::strings).expect("the extension fits the standard library");
    Arc::new(environment)
});

/// One entry of `health`, for a kind or for one object of it. With neither `ready` nor `skip`, it
/// stands for the built-in rule.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HealthRule {
    pub kind: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ready: Option<Readiness>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub skip: bool,
}

impl HealthRule {
    /// The rule that names the object, or else the one for its kind.
    pub fn find<'a>(rules: &'a [Self], id: &ObjectId) -> Option<&'a Self> {
        let named = |name| rules.iter().find(|rule| rule.kind == id.kind.kind && rule.name.as_ref() == name);
        named(Some(&id.name)).or_else(|| named(None))
    }
}

/// An expression that is true of a ready object.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Readiness {
    text: String,
    expression: Arc<IdedExpr>,
}

#[derive(Debug, thiserror::Error)]
pub enum InvalidReadiness {
    #[error("an expression has at most {} bytes", limits::EXPRESSION_BYTES)]
    TooLong,
    #[error("it is nested deeper than the limit of {}", limits::EXPRESSION_NESTING)]
    TooDeep,
    #[error("at most {} of `all`, `exists`, `filter` and `map` can be inside one another", limits::EXPRESSION_LOOPS)]
    TooManyLoops,
    #[error("it is not CEL, from its line {line}, column {column}: {message}")]
    Syntax { line: isize, column: isize, message: String },
    #[error("there is no variable `{name}`: {hint}")]
    Variable { name: String, hint: String },
    #[error("there is no function `{0}`: CEL's standard and string functions can be used")]
    Function(String),
}

impl Readiness {
    /// Judges a whole live object. No reason quotes a value, as the object may be a Secret.
    pub fn judge(&self, live: &Value) -> Health {
        if live["metadata"]["deletionTimestamp"].is_string() {
            return Health::Progressing(health::being_deleted(live));
        }
        if health::is_behind(live["status"]["observedGeneration"].as_i64(), live) {
            return Health::Progressing(health::UNSEEN.to_owned());
        }
        let rule = self.text.split_whitespace().collect::<Vec<_>>().join(" ");
        if !cost::is_affordable(&self.expression, live) {
            return Health::Failed(format!("the health rule `{rule}` is too much work for this object; simplify it"));
        }
        let mut context = Context::with_env(ENVIRONMENT.clone());
        context.add_variable_from_value("self", to_cel(live));
        // So that `has(status.phase)` can be asked before there is a status.
        let empty = Value::Object(serde_json::Map::new());
        for field in FIELDS {
            context.add_variable_from_value(field, to_cel(live.get(field).unwrap_or(&empty)));
        }
        let waiting = |detail: &str| Health::Progressing(format!("waiting for `{rule}`{detail}"));
        match context.resolve(&self.expression) {
            Ok(cel::Value::Bool(true)) => Health::Ready,
            Ok(cel::Value::Bool(false)) => waiting(""),
            Ok(_) => Health::Failed(format!("the health rule `{rule}` gives neither true nor false")),
            Err(ExecutionError::NoSuchKey(key)) if rule.contains(&**key) => waiting(&format!(": no `{key}` yet")),
            Err(ExecutionError::NoSuchKey(_) | ExecutionError::IndexOutOfBounds(_)) => waiting(": an item is missing"),
            // A field that is null or empty for now may yet get a value that fits.
            Err(ExecutionError::NoSuchOverload(error)) => waiting(&format!(": {error}")),
            Err(_) => waiting(": it cannot be evaluated for the object as it is"),
        }
    }
}

/// Serde would make whole numbers unsigned, to which CEL cannot add a literal.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => cel::Value::Bool(*flag),
        Value::Number(number) => {
            number.as_i64().map_or_else(|| cel::Value::Float(number.as_f64().unwrap_or_default()), cel::Value::Int)
        }
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(fields) => {
            fields.iter().map(|(key, value)| (key.clone(), to_cel(value))).collect::<HashMap<_, _>>().into()
        }
    }
}

impl FromStr for Readiness {
    type Err = InvalidReadiness;

    fn from_str(text: &str) -> Result<Self, InvalidReadiness> {
        if text.len() > limits::EXPRESSION_BYTES {
            return Err(InvalidReadiness::TooLong);
        }
        // Unoptimised, the default parser overflows a thread's stack at a dozen brackets.
        let parser = PrattParser::new().enable_optional_syntax(true).max_recursion_depth(limits::EXPRESSION_NESTING);
        let expression = parser.parse(text).map_err(|all| {
            let first = all.errors.into_iter().next().map(|error| (error.pos, error.msg));
            let ((line, column), message) = first.unwrap_or_default();
            let message = message.trim_start_matches("Syntax error: ");
            InvalidReadiness::Syntax { line: line.max(1), column: column.max(1), message: message.to_owned() }
        })?;
        check(&expression, &[], 0, 0)?;
        Ok(Self { text: text.to_owned(), expression: Arc::new(expression) })
    }
}

/// Finds unknown names, which would otherwise show only once the object is applied. `bound` are the
/// variables of the `loops` around the expression.
fn check(expression: &IdedExpr, bound: &[&str], loops: usize, depth: u16) -> Result<(), InvalidReadiness> {
    if depth > limits::EXPRESSION_NESTING {
        return Err(InvalidReadiness::TooDeep);
    }
    let parts: Vec<&IdedExpr> = match &expression.expr {
        Expr::Ident(name) => return check_variable(name, bound),
        Expr::Select(select) => vec![&select.operand],
        Expr::List(list) => list.elements.iter().collect(),
        Expr::Map(map) => (map.entries.iter())
            .flat_map(|entry| match &entry.expr {
                EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
                EntryExpr::StructField(field) => vec![&field.value],
            })
            .collect(),
        Expr::Call(call) => {
            check_function(call)?;
            call.target.as_deref().into_iter().chain(&call.args).collect()
        }
        Expr::Comprehension(_) if loops == limits::EXPRESSION_LOOPS => return Err(InvalidReadiness::TooManyLoops),
        Expr::Comprehension(each) => {
            let mut inner = [bound, &[&*each.iter_var, &*each.accu_var]].concat();
            inner.extend(each.iter_var2.as_deref());
            check(&each.loop_step, &inner, loops + 1, depth + 1)?;
            check(&each.result, &inner, loops, depth + 1)?;
            vec![&each.iter_range, &each.accu_init]
        }
        Expr::Literal(_) | Expr::Struct(_) | Expr::Unspecified => Vec::new(),
    };
    parts.into_iter().try_for_each(|part| check(part, bound, loops, depth + 1))
}

fn check_variable(name: &str, bound: &[&str]) -> Result<(), InvalidReadiness> {
    if [&["self"][..], &FIELDS, &TYPES, &LIBRARIES, bound].iter().any(|names| names.contains(&name)) {
        return Ok(());
    }
    let otherwise = || format!("write `self.{name}` for a field, or `'{name}'` for a string");
    Err(InvalidReadiness::Variable {
        name: name.to_owned(),
        hint: did_you_mean(name, FIELDS).unwrap_or_else(otherwise),
    })
}

/// The library does not list its functions, but calling one with nulls tells whether it exists.
fn check_function(call: &CallExpr) -> Result<(), InvalidReadiness> {
    let null = || IdedExpr { id: 0, expr: Expr::Literal(LiteralValue::Null) };
    let is_library = |target: &IdedExpr| matches!(&target.expr, Expr::Ident(name) if LIBRARIES.contains(&&**name));
    let probe = CallExpr {
        func_name: call.func_name.clone(),
        target: call.target.as_ref().map(|target| if is_library(target) { target.clone() } else { Box::new(null()) }),
        args: call.args.iter().map(|_| null()).collect(),
    };
    match Context::with_env(ENVIRONMENT.clone()).resolve(&IdedExpr { id: 0, expr: Expr::Call(probe) }) {
        Err(ExecutionError::UndeclaredReference(_)) => Err(InvalidReadiness::Function(call.func_name.clone())),
        _ => Ok(()),
    }
}

impl fmt::Display for Readiness {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

crate::written_as_text!(Readiness);

impl PartialEq for Readiness {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}
