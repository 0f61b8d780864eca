//! Seeded, so that a failure names its case and repeats.

use fitout_core::{document, manifest, yaml};
use serde_json::Value;

use crate::documents::FULL;

const PIECES: [&str; 48] = [
    "a", "no", "Y", "null", "~", "0", "17", "0x", "e3", "_", ".", ".inf", "-", "- ", "---", "...", ":", ": ", "?", "#",
    " #", " ", "  ", "\n", "\n", "\n  ", "\r", "\t", "\"", "'", "\\", "[", "]", "{", "}", ",", "&a ", "*a", "!", "|",
    ">", "<<", "%", "é😀", "\u{85}", "\u{2028}", "\u{feff}", "\u{1b}",
];

pub(crate) struct Random(pub(crate) u64);

impl Random {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        self.0.rotate_right(32)
    }

    pub(crate) fn below(&mut self, bound: usize) -> usize {
        self.next() as usize % bound
    }

    fn text(&mut self) -> String {
        let pieces = if self.below(200) == 0 { 1000 } else { self.below(6) };
        (0..pieces).map(|_| PIECES[self.below(PIECES.len())]).collect()
    }

    fn value(&mut self, depth: usize) -> Value {
        match self.below(if depth == 0 { 7 } else { 12 }) {
            0 => [Value::Null, true.into(), false.into(), 1e300.into(), 1.5e-9.into()][self.below(5)].clone(),
            1 => self.next().cast_signed().into(),
            2 => (self.below(1000) as f64 - 500.25).into(),
            3..7 => self.text().into(),
            7..9 => (0..self.below(4)).map(|_| self.value(depth - 1)).collect(),
            _ => (0..self.below(4)).map(|_| (self.text(), self.value(depth - 1))).collect(),
        }
    }
}

#[test]
fn json_too_deep_for_the_stack_is_an_error() {
    let nested = |depth| format!(r#"["\"[[", {}{}]"#, "[".repeat(depth), "]".repeat(depth));
    let parses = |depth| fitout_core::json::parse_deep::<serde_json::Value>(nested(depth).as_bytes()).is_ok();
    assert!(parses(3 * fitout_core::limits::NESTING - 1) && !parses(1_000_000));
}

#[test]
fn what_is_written_reads_back_the_same() {
    for seed in 0..5000 {
        let value = Random(seed).value(4);
        let text = yaml::to_string(&value);
        let read: Result<Vec<_>, _> =
            yaml::read("f", text.as_bytes()).map(|read| read.map(|read| read.value)).collect();
        assert_eq!(read, Ok(Vec::from_iter(Some(value).filter(|value| !value.is_null()))), "seed {seed}:\n{text}");
    }
}

#[test]
fn mutated_input_is_read_or_refused_with_a_place_and_a_hint() {
    for seed in 0..2000 {
        let mut random = Random(seed);
        let mut bytes = FULL.as_bytes().to_vec();
        for _ in 0..=random.below(3) {
            let start = random.below(bytes.len());
            let end = bytes.len().min(start + random.below(12));
            bytes.splice(start..end, random.text().into_bytes());
        }
        let contents = document::read("f", &bytes);
        assert!(!contents.addons.is_empty() || !contents.problems.is_empty(), "seed {seed}");
        let lines = 2 + bytes.iter().filter(|byte| matches!(byte, b'\n' | b'\r')).count() as u32;
        for problem in contents.problems.iter().chain(&manifest::read("f", &bytes).err().unwrap_or_default()) {
            let line = problem.place.as_ref().and_then(|place| place.line);
            assert!(line.is_some_and(|line| line <= lines) && problem.hint.is_some(), "seed {seed}: {problem}");
        }
    }
}
