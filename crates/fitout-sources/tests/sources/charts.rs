//! Local charts, and what is read from any chart.

use std::io::Write;

use fitout_sources::{ApiUse, NamedApis};
use flate2::Compression;
use flate2::write::GzEncoder;

use crate::servers::package;
use crate::user::{User, local_chart};

async fn scan(template: &str) -> (bool, NamedApis) {
    let user = User::new();
    user.write("web.tgz", package("web", "1.0.0", &[("templates/a.yaml", template.as_bytes())]));
    let chart = user.chart(&local_chart("web.tgz")).await;
    (chart.calls_lookup, chart.api_use.named())
}

fn named(apis: &[&str]) -> NamedApis {
    NamedApis::Some(apis.iter().map(ToString::to_string).collect())
}

/// An archive of one header, which `tar::Builder` would refuse to write.
fn raw_archive(path: &str, kind: tar::EntryType, size: u64) -> Vec<u8> {
    let mut header = tar::Header::new_gnu();
    header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_cksum();
    let mut archive = GzEncoder::new(Vec::new(), Compression::fast());
    archive.write_all(header.as_bytes()).unwrap();
    archive.finish().unwrap()
}

#[tokio::test]
async fn a_folder_is_used_in_place_and_needs_no_cache() {
    let user = User::new();
    user.write("web/Chart.yaml", "\u{feff}apiVersion: v2\r\nname: web\r\nversion: 1.2.3\r\nappVersion: 1e999\r\n");
    let chart = user.chart(&local_chart("./web")).await;
    assert_eq!((chart.path, &*chart.name, &*chart.version), (user.path("web"), "web", "1.2.3"));
    assert!(!user.path("cache").exists());
}

#[tokio::test]
async fn the_digest_follows_the_content_alone() {
    let user = User::new();
    for folder in ["one/web", "two/web"] {
        user.write_chart(folder, "1.0.0", "");
        user.write(&format!("{folder}/values.yaml"), "a: 1");
    }
    user.write("web.tgz", package("web", "1.0.0", &[("values.yaml", b"a: 1")]));
    let digest = async |path| user.fetch(&local_chart(path)).await.unwrap().digest;
    assert_eq!(digest("one/web").await, digest("two/web").await);
    assert_eq!(digest("one/web").await, digest("web.tgz").await);

    user.write("two/web/values.yaml", "a: 2");
    assert_ne!(digest("one/web").await, digest("two/web").await);
}

#[tokio::test]
async fn files_that_helm_ignores_do_not_count() {
    let user = User::new();
    user.write_chart("web", "1.0.0", "");
    user.write("web/.helmignore", "# comment\n*.bak\nci/\n/top.txt\ndocs/[^a]*\n");
    let digest = async || user.fetch(&local_chart("web")).await.unwrap().digest;
    let mut last = digest().await;
    for ignored in ["templates/a.bak", "ci/values.yaml", "top.txt", "docs/b", "templates/.a.swp"] {
        user.write(&format!("web/{ignored}"), "x");
        assert_eq!(digest().await, last, "{ignored}");
    }
    user.link("web/templates/.#a.yaml", "nowhere");
    assert_eq!(digest().await, last);
    for counted in ["files/ci", "files/top.txt", "docs/a"] {
        user.write(&format!("web/{counted}"), "x");
        assert_ne!(std::mem::replace(&mut last, digest().await), last, "{counted}");
    }
}

#[tokio::test]
async fn lookup_is_found_only_where_it_can_run() {
    for (template, calls) in [
        (r#"{{ lookup "v1" "Secret" "a" "b" }}"#, true),
        ("{{- $found := (\n  lookup \"v1\" \"Node\" \"\" \"\") }}", true),
        (r#"{{ if or (eq .a "}}") (lookup "v1" "Node" "" "") }}"#, true),
        (r#"a: "{{ (lookup \"v1\" \"Node\" \"\" \"\").items }}""#, true),
        ("# a DNS lookup {{ .Values.lookup }} {{ $lookup }}", false),
        ("{{- /* {{ lookup }} is avoided */ -}}", false),
    ] {
        assert_eq!(scan(template).await.0, calls, "{template}");
    }
}

#[tokio::test]
async fn api_use_is_told_from_the_templates() {
    for (template, expected) in [
        ("apiVersion: apps/v1\n{{ .Capabilities.KubeVersion }} {{ dict \"c\" .Capabilities }}", NamedApis::None),
        (
            "{{ if $.Capabilities.APIVersions.Has $api }}a.io/v1beta1/Thing apiVersion: apps/v1 'v1/Pod' /api/v1 a/b",
            named(&["a.io/v1beta1/Thing", "apps/v1", "v1/Pod"]),
        ),
        (
            r#"{{ if and (.Capabilities.APIVersions.Has "a.io/v1") ($.Capabilities.APIVersions.Has "v1/Pod") }}b.io/v1"#,
            named(&["a.io/v1", "v1/Pod"]),
        ),
        (
            r#"{{ or (.Capabilities.APIVersions.Has "a.io/v1") (.Capabilities.APIVersions.Has .x) }}b.io/v1"#,
            named(&["a.io/v1", "b.io/v1"]),
        ),
        (
            r#"{{ .Capabilities.APIVersions.Has "a.io/v1" }}{{ "b.io/v1" | .Capabilities.APIVersions.Has }}"#,
            named(&["a.io/v1", "b.io/v1"]),
        ),
        (r#"{{ tpl (printf `{{ .Capabilities.APIVersions.Has "%s" }}` "a.io/v1") . }}"#, NamedApis::All),
        (r#"{{ if .Capabilities.APIVersions.Has "a.io/v1" | and (toYaml .Capabilities) }}"#, NamedApis::All),
        (r#"{{ has "a.io/v1" .Capabilities.APIVersions }}"#, named(&["a.io/v1"])),
        ("{{ range .Capabilities.APIVersions }}", NamedApis::All),
        ("{{ with .Capabilities }}{{ .APIVersions | toJson }}{{ end }}", NamedApis::All),
        ("{{ toYaml .Capabilities }}", NamedApis::All),
        (r#"{{ .Capabilities.APIVersions.Has (printf "%s/Ingress" $group) }}"#, NamedApis::All),
    ] {
        assert_eq!(scan(template).await.1, expected, "{template}");
    }
}

#[test]
fn the_users_values_add_to_the_apis_that_a_chart_asks_for() {
    let chart = |template| ApiUse::default().and(template);
    let by_literal = chart(r#"{{ .Capabilities.APIVersions.Has "a.io/v1" }} b.io/v1"#);
    let by_variable = chart("{{ .Capabilities.APIVersions.Has .Values.api }}");
    assert_eq!(by_literal.clone().and("api: c.io/v1 # APIVersions").named(), named(&["a.io/v1"]));
    assert_eq!(by_literal.and_unknown().named(), named(&["a.io/v1", "b.io/v1"]));
    assert_eq!(by_variable.and("api: c.io/v1").named(), named(&["c.io/v1"]));
    assert_eq!(chart("b.io/v1").and_unknown().named(), NamedApis::None);
}

#[tokio::test]
async fn values_and_packed_subcharts_are_searched_too() {
    let user = User::new();
    let inner = package("inner", "1.0.0", &[("values.yaml", br#"a: '{{ lookup "v1" "Node" "" "" }}'"#)]);
    let template = b"{{ .Capabilities.APIVersions.Has .Values.api }}";
    let outer = package("outer", "1.0.0", &[("charts/inner.tgz", &inner), ("templates/a.yaml", template)]);
    user.write_chart("web", "1.0.0", "");
    user.write("web/values.yaml", "api: a.io/v2");
    user.write_chart("web/charts/middle", "1.0.0", "");
    user.write("web/charts/middle/charts/outer.tgz", outer);
    let chart = user.chart(&local_chart("web")).await;
    assert_eq!((chart.calls_lookup, chart.api_use.named()), (true, named(&["a.io/v2"])));
}

#[tokio::test]
async fn what_is_no_chart_is_explained() {
    let user = User::new();
    user.write("traefik/values.yaml", "a: 1");
    user.assert_invalid(&local_chart("treafik"), "did you mean `traefik`?").await;
    user.assert_invalid(&local_chart("traefik"), "it has no Chart.yaml").await;
    user.assert_invalid(&local_chart("traefik/values.yaml"), "cannot unpack it").await;
    user.write("traefik/Chart.yaml", "name: traefik");
    user.assert_invalid(&local_chart("traefik"), "missing field `version`").await;
}

#[tokio::test]
async fn an_archive_that_reaches_outside_or_is_too_large_is_refused() {
    let user = User::new();
    for (path, kind, size, expected) in [
        ("web/../../a", tar::EntryType::Regular, 0, "outside the chart's folder"),
        ("/web/a", tar::EntryType::Regular, 0, "outside the chart's folder"),
        ("web\\..\\a", tar::EntryType::Regular, 0, "outside the chart's folder"),
        ("web/a", tar::EntryType::Symlink, 0, "is a link"),
        ("web/a", tar::EntryType::Regular, 1 << 32, "limit of 100 MiB"),
    ] {
        user.write("web.tgz", raw_archive(path, kind, size));
        user.assert_invalid(&local_chart("web.tgz"), expected).await;
    }
}
