//! A place within values or within a schema.

use std::fmt;

use serde_json::Value;

/// It displays as for `helm --set`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Path(Vec<Step>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    Key(String),
    Index(usize),
}

impl Path {
    /// A JSON pointer does not tell `0` the key from `0` the index, so this looks at `root`.
    pub(super) fn from_pointer(pointer: &str, root: &Value) -> Self {
        let mut value = root;
        let step = |segment: &str| {
            let step = match segment.parse() {
                Ok(index) if value.is_array() => Step::Index(index),
                _ => Step::Key(segment.replace("~1", "/").replace("~0", "~")),
            };
            value = step.of(value).unwrap_or(&Value::Null);
            step
        };
        pointer.split('/').skip(1).map(step).collect()
    }

    pub(super) fn pointer(&self) -> String {
        self.segments().iter().map(|it| format!("/{}", it.replace('~', "~0").replace('/', "~1"))).collect()
    }

    pub fn steps(&self) -> &[Step] {
        &self.0
    }

    /// Keys as they are, and indexes in digits.
    pub fn segments(&self) -> Vec<String> {
        let text = |step: &Step| match step {
            Step::Key(key) => key.clone(),
            Step::Index(index) => index.to_string(),
        };
        self.0.iter().map(text).collect()
    }

    #[must_use]
    pub fn key(&self, key: &str) -> Self {
        self.0.iter().cloned().chain([Step::Key(key.to_owned())]).collect()
    }

    pub(super) fn join(&self, rest: &Self) -> Self {
        self.0.iter().chain(&rest.0).cloned().collect()
    }
}

impl Step {
    pub(super) fn of<'a>(&self, value: &'a Value) -> Option<&'a Value> {
        match self {
            Self::Key(key) => value.get(key),
            Self::Index(index) => value.get(index),
        }
    }
}

impl FromIterator<Step> for Path {
    fn from_iter<I: IntoIterator<Item = Step>>(steps: I) -> Self {
        Self(steps.into_iter().collect())
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(at, step)| match step {
            Step::Index(index) => write!(f, "[{index}]"),
            Step::Key(key) => {
                write!(f, "{}{}", if at == 0 { "" } else { "." }, key.escape_debug().to_string().replace('.', "\\."))
            }
        })
    }
}
