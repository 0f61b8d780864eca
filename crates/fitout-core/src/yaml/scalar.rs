//! What a scalar means to `kubectl` and Helm, whose YAML is 1.1 with Go's number syntax.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Number, Value};

#[derive(Clone)]
pub(crate) struct Scalar {
    pub(crate) text: Arc<str>,
    pub(crate) meaning: Meaning,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Meaning {
    Null,
    Bool(bool),
    Integer(Number),
    Float(f64),
    Text,
}

impl Meaning {
    /// The meaning of a scalar with neither quotes nor a tag.
    pub(super) fn of(text: &str) -> Self {
        match text {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Self::Bool(true),
            "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Self::Bool(false),
            ".nan" | ".NaN" | ".NAN" => Self::Float(f64::NAN),
            ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Self::Float(f64::INFINITY),
            "-.inf" | "-.Inf" | "-.INF" => Self::Float(f64::NEG_INFINITY),
            _ if text.starts_with(|c| matches!(c, '0'..='9' | '+' | '-' | '.')) => number(text).unwrap_or(Self::Text),
            _ => Self::Text,
        }
    }
}

fn number(text: &str) -> Option<Meaning> {
    // After a leading dot Go's own rule holds: an underscore stands only between digits.
    let is_digit = |c: char| c.is_ascii_digit();
    let stray = |(index, _)| !(text[..index].ends_with(is_digit) && text[index + 1..].starts_with(is_digit));
    if text.starts_with('.') && text.match_indices('_').any(stray) {
        return None;
    }
    let text = text.replace('_', "");
    // A float out of range, as a commit such as `1234e5678` is, stays a string.
    let float = || text.parse().ok().filter(|float: &f64| float.is_finite());
    integer(&text).map(Meaning::Integer).or_else(|| float().map(Meaning::Float))
}

fn integer(text: &str) -> Option<Number> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    // `kubectl` also takes a sign after this one prefix.
    if let Some(signed) = text.strip_prefix("0b").filter(|rest| rest.starts_with(['-', '+'])) {
        return i64::from_str_radix(signed, 2).ok().map(Number::from);
    }
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with('+') {
        return None;
    }
    let magnitude = u64::from_str_radix(digits, radix).ok()?;
    if text.starts_with('-') { 0_i64.checked_sub_unsigned(magnitude).map(Number::from) } else { Some(magnitude.into()) }
}

impl Scalar {
    pub(super) fn new(text: &str, meaning: Meaning) -> Self {
        Self { text: text.into(), meaning }
    }

    /// A scalar tagged `!!tag`; `None` if the text does not fit the tag.
    pub(super) fn tagged(text: &str, tag: &str) -> Option<Self> {
        let meaning = match (tag, Meaning::of(text)) {
            ("null", meaning @ Meaning::Null)
            | ("bool", meaning @ Meaning::Bool(_))
            | ("int", meaning @ Meaning::Integer(_))
            | ("float", meaning @ Meaning::Float(_)) => meaning,
            ("float", Meaning::Integer(number)) => Meaning::Float(number.as_f64()?),
            ("null" | "bool" | "int" | "float", _) => return None,
            ("binary", _) => {
                let bytes = BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).ok()?;
                return Some(Self::new(&String::from_utf8_lossy(&bytes), Meaning::Text));
            }
            _ => Meaning::Text,
        };
        Some(Self::new(text, meaning))
    }

    pub(super) fn to_value(&self) -> Value {
        match &self.meaning {
            Meaning::Null => Value::Null,
            Meaning::Bool(flag) => Value::Bool(*flag),
            Meaning::Integer(number) => Value::Number(number.clone()),
            // `kubectl` passes through JSON text, where `1.0` and `1e3` come out as integers.
            Meaning::Float(float) => float.to_string().parse::<i64>().map_or_else(|_| (*float).into(), Value::from),
            Meaning::Text => Value::String(self.text.to_string()),
        }
    }

    /// The JSON key that this becomes: `on` is `"true"` and `010` is `"8"`.
    pub(crate) fn to_key(&self) -> String {
        match &self.meaning {
            Meaning::Bool(flag) => flag.to_string(),
            Meaning::Integer(number) => number.to_string(),
            Meaning::Float(float) => float_key(*float as f32),
            Meaning::Null | Meaning::Text => self.text.to_string(),
        }
    }
}

/// Go's shortest `%g`.
fn float_key(float: f32) -> String {
    let scientific = format!("{float:e}");
    match scientific.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((_, -4..6)) => float.to_string(),
        Some((digits, power)) => format!("{digits}e{power:+03}"),
        None => scientific.to_lowercase().replace("inf", ".inf").replace("nan", ".nan"),
    }
}
