//! Charts that name other charts.

use std::io::Read;

use fitout_core::schema::{ChartSchemas, Helm};
use fitout_sources::Chart;
use serde_json::json;

use crate::servers::{Guard, Server, package};
use crate::user::{User, local_chart, remote_chart};

pub(crate) fn depending_on(dependencies: &[(&str, &str, &str)]) -> String {
    let entry = |&(name, version, repository)| json!({"name": name, "version": version, "repository": repository});
    format!("dependencies: {}\n", json!(dependencies.iter().map(entry).collect::<Vec<_>>()))
}

/// `name version` of each chart in a staged archive.
fn charts_in(chart: &Chart) -> Vec<String> {
    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(std::fs::File::open(&chart.path).unwrap()));
    let mut found = Vec::new();
    for mut entry in archive.entries().unwrap().map(Result::unwrap) {
        if entry.path().unwrap().ends_with("Chart.yaml") {
            let mut text = String::new();
            entry.read_to_string(&mut text).unwrap();
            let field = |name| text.lines().find_map(|line| line.strip_prefix(name)).unwrap();
            found.push(format!("{} {}", field("name: "), field("version: ")));
        }
    }
    found.sort();
    found
}

fn serving_db() -> Server {
    let server = Server::start(Guard::Open);
    for version in ["1.0.0", "1.1.0"] {
        server.add_chart("db", version, &package("db", version, &[]));
    }
    server
}

#[tokio::test]
async fn every_kind_is_staged_without_writing_to_the_users_folder() {
    let (user, server) = (User::new(), serving_db());
    server.add_chart("queue", "1.0.0", &package("queue", "1.0.0", &[]));
    server.push_chart("mail", "2.0.0", &package("mail", "2.0.0", &[("templates/a.yaml", b"{{ lookup }}")]));
    user.add_repository(&server, json!({}));
    user.write_chart("common", "0.1.0", &depending_on(&[("queue", "1.0.0", "@private")]));
    let (repository, registry) = (server.repository(), server.registry());
    let all = [("db", "^1", &*repository), ("mail", "2.x", &registry), ("common", "0.x", "file://../common")];
    user.write_chart("web", "1.0.0", &depending_on(&all));

    let chart = user.chart(&local_chart("web")).await;
    assert_eq!(charts_in(&chart), ["common 0.1.0", "db 1.1.0", "mail 2.0.0", "queue 1.0.0", "web 1.0.0"]);
    assert!(chart.calls_lookup);
    assert!(chart.path.starts_with(user.path("cache")));
    assert_eq!(user.path("web").read_dir().unwrap().count(), 1);

    let before = user.fetch(&local_chart("web")).await.unwrap();
    assert_eq!(user.fetch(&local_chart("web")).await.unwrap(), before);
    user.write("common/values.yaml", "a: 1");
    assert_ne!(user.fetch(&local_chart("web")).await.unwrap().digest, before.digest);
}

#[tokio::test]
async fn one_chart_may_be_used_under_several_aliases() {
    let (user, server) = (User::new(), serving_db());
    let entry =
        |alias, version| json!({"name": "db", "alias": alias, "version": version, "repository": server.repository()});
    let all = json!([entry("a", "1.0.0"), entry("b", "1.0.0"), entry("c", "1.1.0")]);
    user.write_chart("web", "1.0.0", &format!("dependencies: {all}"));
    assert_eq!(charts_in(&user.chart(&local_chart("web")).await), ["db 1.0.0", "db 1.1.0", "web 1.0.0"]);
}

#[tokio::test]
async fn the_lock_decides_and_must_be_current() {
    let (user, server) = (User::new(), serving_db());
    let repository = server.repository();
    user.write_chart("web", "1.0.0", &depending_on(&[("db", "^1", &repository)]));
    user.write("web/Chart.lock", depending_on(&[("db", "1.0.0", &repository)]));
    assert_eq!(charts_in(&user.chart(&local_chart("web")).await), ["db 1.0.0", "web 1.0.0"]);
    server.take_requests();
    user.chart(&local_chart("web")).await;
    assert!(server.take_requests().is_empty());

    for stale in [
        &[("db", "0.9.0", &*repository)][..],
        &[("db", "1.0.0", &server.registry())],
        &[("db", "1.0.0", &repository), ("old", "1.0.0", &repository)],
        &[],
    ] {
        user.write("web/Chart.lock", depending_on(stale));
        user.assert_invalid(&local_chart("web"), "helm dependency update").await;
    }
}

#[tokio::test]
async fn the_requirements_files_of_old_charts_are_read() {
    let (user, server) = (User::new(), serving_db());
    user.write("web/Chart.yaml", "apiVersion: v1\nname: web\nversion: 1.0.0\n");
    user.write("web/requirements.yaml", depending_on(&[("db", "^1", &server.repository())]));
    user.write("web/requirements.lock", depending_on(&[("db", "1.0.0", &server.repository())]));
    assert_eq!(charts_in(&user.chart(&local_chart("web")).await), ["db 1.0.0", "web 1.0.0"]);
}

#[tokio::test]
async fn vendored_ones_are_used_as_they_are() {
    let (user, server) = (User::new(), serving_db());
    user.write_chart("web", "1.0.0", &depending_on(&[("db", "^1", &server.repository()), ("crds", "0.0.0", "")]));
    user.write("web/charts/any-name.tgz", package("db", "1.0.0", &[]));
    user.assert_invalid(&local_chart("web"), "`crds` is not in charts/").await;
    user.write_chart("web/charts/crds", "0.0.0", "");
    assert_eq!(user.chart(&local_chart("web")).await.path, user.path("web"));
    assert!(server.take_requests().is_empty());
}

#[tokio::test]
async fn a_failure_names_the_dependency_and_keeps_its_kind() {
    let (user, server) = (User::new(), Server::start(Guard::Login));
    let web = local_chart("web");
    user.write_chart("web", "1.0.0", &depending_on(&[("db", "1.0.0", &server.repository())]));
    user.assert_trouble(&web, "dependency `db` of").await;
    user.add_repository(&server, json!({}));
    user.write_chart("web", "1.0.0", &depending_on(&[("db", "1.0.0", "alias:privat")]));
    user.assert_invalid(&web, "did you mean `private`?").await;
    user.write_chart("web", "1.0.0", &depending_on(&[("db", "1.0.0", "file://../db")]));
    user.assert_invalid(&web, "does not exist").await;
    user.write_chart("db", "2.0.0", "");
    user.assert_invalid(&web, "is `db` 2.0.0, not `db` 1.0.0").await;
    user.write_chart("db", "1.0.0", &depending_on(&[("web", "1.0.0", "file://../web")]));
    user.assert_invalid(&web, "form a cycle").await;
}

#[tokio::test]
async fn a_downloaded_chart_cannot_name_a_local_folder() {
    let (user, server) = (User::new(), Server::start(Guard::Open));
    user.write_chart("db", "1.0.0", "");
    let dependencies = depending_on(&[("db", "1.0.0", &format!("file://{}", user.path("db").display()))]);
    server.add_chart("web", "1.0.0", &package("web", "1.0.0", &[("requirements.yaml", dependencies.as_bytes())]));
    user.assert_invalid(&remote_chart(&server.repository(), "web", "1.0.0"), "must include its file://").await;
}

#[tokio::test]
async fn schemas_are_found_in_packed_and_downloaded_subcharts() {
    let (user, server) = (User::new(), Server::start(Guard::Open));
    user.write_chart("web", "1.0.0", "");
    assert_eq!(user.chart(&local_chart("web")).await.schemas, None);

    let requiring = |name| package(name, "1.0.0", &[("values.schema.json", br#"{"required": ["size"]}"#)]);
    server.add_chart("db", "1.0.0", &requiring("db"));
    user.write_chart("web", "1.0.0", &depending_on(&[("db", "1.0.0", &server.repository())]));
    user.write("web/charts/queue.tgz", requiring("queue"));
    let chart = user.chart(&local_chart("web")).await;
    assert_eq!(chart.schema(), Ok(None));
    let schemas = chart.schemas.unwrap();
    let violations = ChartSchemas::new(&schemas, Helm::Four).unwrap().check(&Default::default()).unwrap();
    assert_eq!(violations.iter().map(|it| it.path.to_string()).collect::<Vec<_>>(), ["db.size", "queue.size"]);
}
