//! The graph's figures as a bar chart.

use super::figure::percentile;
use super::graph::Graph;
use super::trial::Trial;

const LEFT: f64 = 250.0;
const LONGEST: f64 = 420.0;
const OURS: &str = "#1a56b8";
const OTHERS: &str = "#8c959f";

pub(super) fn svg(graph: &Graph, trials: &[Trial]) -> String {
    let median =
        |sample: fn(&Trial) -> f64| percentile(&Vec::from_iter(trials.iter().map(sample)), 50).unwrap_or_default();
    let bars = [
        ("The critical path", graph.critical_path.as_secs_f64(), "#1f2328"),
        ("First install: Fitout", median(|it| it.install.seconds()), OURS),
        ("First install: Fitout, 50 ms away", median(|it| it.distant.seconds()), OURS),
        ("First install: Helmfile", median(|it| it.helmfile.install.seconds()), OTHERS),
        ("Nothing changed: Fitout", median(|it| it.unchanged.seconds()), OURS),
        ("Nothing changed: Helmfile", median(|it| it.helmfile.unchanged.seconds()), OTHERS),
    ];
    let most = bars.iter().map(|(_, seconds, _)| *seconds).fold(f64::EPSILON, f64::max);
    let bar = |(index, (title, seconds, colour)): (usize, &(&str, f64, &str))| {
        let (top, width) = (44 + 28 * index, LONGEST * seconds / most);
        format!(
            "<text x=\"{:.0}\" y=\"{baseline}\" text-anchor=\"end\">{title}</text>\
             <rect x=\"{LEFT}\" y=\"{top}\" width=\"{width:.1}\" height=\"20\" fill=\"{colour}\"/>\
             <text x=\"{:.0}\" y=\"{baseline}\">{seconds:.1} s</text>\n",
            LEFT - 10.0,
            LEFT + width + 8.0,
            baseline = top + 15,
        )
    };
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"740\" height=\"220\" font-family=\"sans-serif\" font-size=\"13\" fill=\"#1f2328\">\n\
         <rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n\
         <text x=\"16\" y=\"26\" font-weight=\"bold\">{} add-ons, median of {} runs; shorter is better</text>\n{}</svg>\n",
        graph.nodes.len(),
        trials.len(),
        bars.iter().enumerate().map(bar).collect::<String>()
    )
}
