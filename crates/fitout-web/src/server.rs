//! The live dashboard's routes.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::sse::{Event, Sse};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::get;
use axum::{Router, middleware};
use fitout_core::survey::{Scope, Survey};
use futures::{Stream, StreamExt, stream};
use jiff::Timestamp;
use maud::html;
use tokio::net::TcpListener;
use tokio::sync::watch;

use crate::STYLE;
use crate::feed::{Feed, Look};
use crate::guard::{Token, guard};
use crate::route::{Route, View};
use crate::source::{Problem, Source};
use crate::views::{Medium, Page, Record, frame};

const SCRIPT: &str = include_str!("../assets/live.js");
/// With no change, an event comes this often. The script takes a longer silence for a lost connection.
const PULSE: Duration = Duration::from_secs(5);
const PULSE_WHILE_BUSY: Duration = Duration::from_secs(1);

/// Serves the dashboard at `/TOKEN/` until it is dropped.
pub async fn serve(listener: TcpListener, token: Token, source: Arc<dyn Source>) -> std::io::Result<()> {
    let feed = Feed::start(source, watch::Sender::new(()));
    let asset = |media: &'static str, text: &'static str| get(([(header::CONTENT_TYPE, media)], text));
    let routes = Router::new()
        .route("/{token}", get(Redirect::to(&format!("/{token}/"))))
        .route("/{token}/", get(home))
        .route("/{token}/{view}", get(view))
        .route("/{token}/events", get(events))
        .route("/{token}/style.css", asset("text/css; charset=utf-8", STYLE))
        .route("/{token}/live.js", asset("text/javascript; charset=utf-8", SCRIPT))
        .with_state(feed.clone())
        .layer(middleware::from_fn_with_state(token, guard));
    tokio::select! {
        served = axum::serve(listener, routes).into_future() => served,
        () = feed.sweep() => Ok(()),
    }
}

async fn events(State(feed): State<Arc<Feed>>) -> Sse<impl Stream<Item = Result<Event, Infallible>>> {
    let later = stream::unfold((feed.changes(), feed), async |(mut changes, feed)| {
        let _ = tokio::time::timeout(if feed.is_busy() { PULSE_WHILE_BUSY } else { PULSE }, changes.changed()).await;
        Some(((), (changes, feed)))
    });
    Sse::new(stream::iter([()]).chain(later).map(|()| Ok(Event::default().data("look"))))
}

type Asked = Result<Query<Route>, QueryRejection>;

async fn home(State(feed): State<Arc<Feed>>, asked: Asked) -> Response {
    respond(&feed, Ok(None), asked).await
}

async fn view(
    State(feed): State<Arc<Feed>>,
    path: Result<Path<(String, View)>, PathRejection>,
    asked: Asked,
) -> Response {
    let unknown = |_| Problem::new("There is no such view.", "pick one above");
    respond(&feed, path.map(|Path((_, view))| Some(view)).map_err(unknown), asked).await
}

async fn respond(feed: &Feed, view: Result<Option<View>, Problem>, asked: Asked) -> Response {
    let look = feed.look().await;
    let mut refusal = view.as_ref().err().map(|problem| (StatusCode::NOT_FOUND, problem.clone()));
    let mut route = asked.map(|Query(route)| route).unwrap_or_else(|error| {
        refusal =
            Some((StatusCode::BAD_REQUEST, Problem::new(error.body_text(), "this link is damaged; pick a view above")));
        Route::default()
    });
    let is_hub = look.survey.as_ref().is_some_and(|survey| survey.scope == Scope::Fleet);
    let first = if is_hub && route.cluster().is_none() { View::Fleet } else { View::Graph };
    route.view = view.ok().flatten().unwrap_or(first);
    let record = match &look.survey {
        Some(survey) if route.view == View::Addon => record(feed, survey, &route).await,
        _ => Record::default(),
    };
    let title = feed.source.title();
    let drawn = tokio::task::spawn_blocking(move || draw(&title, &look, &route, &record, refusal)).await;
    drawn.map_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response(), IntoResponse::into_response)
}

/// What an add-on's page shows beyond the survey: on a hub, the cluster's own record; and any diff.
async fn record(feed: &Feed, survey: &Survey, route: &Route) -> Record {
    let member = route.cluster().and_then(|name| feed.member(survey, name));
    let feed = member.as_deref().unwrap_or(feed);
    let Look { survey, outage } = feed.look().await;
    let own = survey.filter(|survey| survey.scope == Scope::Cluster);
    let row = own.and_then(|survey| survey.rows_of(&route.name).first().cloned());
    let compared = match (&row, route.from.zip(route.to)) {
        (Some(row), Some((from, to))) => Some(feed.compare(row, [from, to]).await),
        _ => None,
    };
    Record { row, problem: outage.map(|(problem, _)| problem).filter(|_| member.is_some()), compared }
}

fn draw(
    title: &str,
    look: &Look,
    route: &Route,
    record: &Record,
    refusal: Option<(StatusCode, Problem)>,
) -> (StatusCode, Html<String>) {
    let whole = look.survey.clone().unwrap_or_default();
    let cluster =
        route.cluster().filter(|_| look.survey.is_some() && !matches!(route.view, View::Fleet | View::Rollouts));
    let member = cluster.filter(|name| whole.clusters.contains_key(*name)).map(|name| whole.of_member(name));
    let refusal = refusal.or_else(|| {
        let name = cluster.filter(|_| member.is_none())?;
        let hint =
            if whole.scope == Scope::Fleet { "the fleet lists them" } else { "a hub's are shown by `fitout ui --hub`" };
        Some((StatusCode::NOT_FOUND, Problem::new(format!("There is no cluster named {name}."), hint)))
    });
    let page = Page { survey: member.as_ref().unwrap_or(&whole), route, medium: Medium::Live, now: Timestamp::now() };
    let content = match refusal {
        Some(refusal) => Err(refusal),
        None if look.survey.is_none() => Ok(html! { @if look.outage.is_none() { p.empty { "Reading " (title) "…" } } }),
        None => page.content(record).map_err(|problem| (StatusCode::NOT_FOUND, problem)),
    };
    let (code, content) =
        content.map_or_else(|(code, problem)| (code, frame::notice(&problem)), |it| (StatusCode::OK, it));
    (code, Html(frame::live(&page, title, look, &content).into_string()))
}
