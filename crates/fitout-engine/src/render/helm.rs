//! Rendering a chart with the real Helm, which never sees the user's credentials.

use std::path::Path;

use fitout_core::apis::{self, Apis, Resource};
use fitout_core::diagnostic::{Diagnostic, Place};
use fitout_core::digest::Digest;
use fitout_core::manifest;
use fitout_core::object::ApiName;
use fitout_core::schema::Helm;
use fitout_sources::{Chart, NamedApis};
use futures::{FutureExt, TryFutureExt};
use tokio::process::Command;

use super::lookups::Lookups;
use super::proxy::Proxy;
use super::values::Layers;
use super::workshop::last_error;
use super::{Inputs, Job, Placed, Program, RenderError, Target, Workshop, lookups, schemas};

/// Keeps each argument well under the system's limit.
const APIS_PER_ARGUMENT: usize = 500;

pub(super) async fn render(
    workshop: &Workshop,
    job: &Job,
    chart: &Chart,
    layers: Layers,
    inputs: Inputs,
    target: &Target,
    apis: &Apis,
) -> Result<(Placed, Lookups), RenderError> {
    let own = match &chart.schemas {
        Some(own) => Some((own.clone(), if is_helm_3(workshop).await { Helm::Three } else { Helm::Four })),
        None => None,
    };
    let values = fitout_core::yaml::to_string(&schemas::check(workshop, job, layers, own, inputs).await?.into());
    if !job.is_shareable(workshop) || lookups::may_be_in(&values) {
        return run(workshop, job, chart, &values, inputs, target, apis).await;
    }
    let addon = &job.input.declared.addon;
    let names = (addon.name(), addon.release_name(), addon.namespace(), job.is_upgrade);
    let key = Digest::of(&(&job.fetched.digest, names, &values, &target.kubernetes.reported, job.apis_digest(apis)));
    // Without a cluster, it cannot read one.
    let anywhere = Target { cluster: None, ..target.clone() };
    let render = || run(workshop, job, chart, &values, inputs, &anywhere, apis).map_ok(|(placed, _)| placed).boxed();
    Ok((workshop.share(key, chart.may_generate, render).await?, Lookups::new()))
}

async fn run(
    workshop: &Workshop,
    job: &Job,
    chart: &Chart,
    values: &str,
    inputs: Inputs,
    target: &Target,
    apis: &Apis,
) -> Result<(Placed, Lookups), RenderError> {
    let mut apis = apis.clone();
    let cluster = target.cluster.as_ref();
    let calls_lookup = chart.calls_lookup || lookups::may_be_in(values);
    let named = chart.api_use.clone().and(values).named();
    let mut needs_proxy = calls_lookup && cluster.is_some() || would_be_misled(&named, &apis);
    let (result, looked_up) = loop {
        let mut command = template(workshop, job, chart).await?;
        if !needs_proxy {
            offline(&mut command, &named, target, &apis);
            break (workshop.run_for(job, command, values).await?, Lookups::new());
        }
        let name = job.input.declared.addon.name();
        let proxy =
            Proxy::start(cluster, name, &target.kubernetes, &apis, &workshop.events).await.map_err(|error| {
                RenderError::Unavailable(Diagnostic::new(format!("cannot serve Helm's lookups on loopback: {error}")))
            })?;
        command.env("KUBECONFIG", proxy.kubeconfig()).env("KUBECACHEDIR", proxy.folder());
        command.args([
            "--dry-run=server",
            "--take-ownership",
            "--disable-openapi-validation",
            "--qps=1000",
            "--burst-limit=1000",
        ]);
        command.args(is_helm_3(workshop).await.then_some("--validate"));
        let result = workshop.run_for(job, command, values).await?;
        // Helm maps each object to an API, and cannot know of CRDs that it has only just rendered.
        let unmapped: Vec<_> = result.as_ref().err().into_iter().flat_map(|stderr| unmapped_kinds(stderr)).collect();
        if !unmapped.iter().all(|resource| apis.serves(&resource.api())) {
            apis.extend(unmapped);
        } else if result.is_err() && calls_lookup && cluster.is_none() {
            // It may have looked up a kind that only a real cluster has.
            needs_proxy = false;
        } else {
            break (result, proxy.finish()?);
        }
    };
    let output = result.map_err(|mut stderr| {
        let lacks_object = calls_lookup && lookups::found_nothing(target, &looked_up);
        let is_early = match inputs {
            Inputs::Whole => lacks_object && stderr.contains("execut"),
            Inputs::Missing | Inputs::Unknown => stderr.contains("execut"),
        };
        // Before the message is reflowed, while secrets are still whole.
        workshop.events.redactor().mask(&mut stderr);
        let problem = explain(job, chart, &stderr);
        match is_early {
            true => RenderError::Premature(problem),
            false => RenderError::Invalid(vec![problem]),
        }
    })?;
    let placed = workshop.compute(move || manifest::read_rendered(&output)).await.map_err(|problems| {
        let relocate = |problem: Diagnostic| Diagnostic { place: problem.place.map(|it| on_disk(job, it)), ..problem };
        RenderError::Invalid(problems.into_iter().map(relocate).collect())
    })?;
    let lookups = lookups::not_owned(looked_up, job.input.declared.addon.namespace(), &placed, &apis);
    Ok((placed.into_iter().map(|(object, place)| (object, on_disk(job, place))).collect(), lookups))
}

async fn command(workshop: &Workshop) -> Result<Command, RenderError> {
    let mut command = workshop.command(Program::Helm).await?;
    for (variable, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("HELM_")) {
        command.env_remove(variable);
    }
    command.env("KUBECONFIG", "/dev/null").env("HELM_PLUGINS", "/dev/null/none").env_remove("KUBERNETES_SERVICE_HOST");
    // A third of a small render goes to collecting garbage. On a hub, memory is rationed.
    command.envs((workshop.tenancy.is_none() && std::env::var_os("GOGC").is_none()).then_some(("GOGC", "400")));
    // Helm starts by compressing kubectl's help texts, which it never shows. The French ones are few: a third less time.
    command.env("LANG", "fr_FR.UTF-8").env_remove("LC_ALL").env_remove("LC_MESSAGES");
    Ok(command)
}

async fn template(workshop: &Workshop, job: &Job, chart: &Chart) -> Result<Command, RenderError> {
    let addon = &job.input.declared.addon;
    let mut command = command(workshop).await?;
    // Helm takes a relative path that looks like `repo/chart` for one.
    let path = std::path::absolute(&chart.path).unwrap_or_else(|_| chart.path.clone());
    command.args(["template", addon.release_name()]).arg(path);
    // Values go through stdin, since arguments are visible to every user of the machine.
    command.args(["--namespace", addon.namespace(), "--include-crds", "--values", "-"]);
    // The values have been checked, and Helm would read whatever file or URL a `$ref` names.
    command.args((chart.schemas.is_some() || workshop.tenancy.is_some()).then_some("--skip-schema-validation"));
    command.args(job.is_upgrade.then_some("--is-upgrade"));
    Ok(command)
}

fn offline(command: &mut Command, named: &NamedApis, target: &Target, apis: &Apis) {
    command.args(["--kube-version", &target.kubernetes.reported]);
    if *named != NamedApis::None {
        for names in Vec::from_iter(apis.names()).chunks(APIS_PER_ARGUMENT) {
            command.args(["--api-versions", &names.join(",")]);
        }
    }
}

/// Offline, Helm claims every group version that Kubernetes ever had, such as `policy/v1beta1`.
fn would_be_misled(named: &NamedApis, apis: &Apis) -> bool {
    let is_false_claim = |name: &String| {
        let is_built_in = name.split_once('/').is_some_and(|(group, _)| apis::is_built_in(group));
        is_built_in && name.parse().is_ok_and(|api: ApiName| api.kind.is_none() && !apis.serves(&api))
    };
    match named {
        NamedApis::None => false,
        NamedApis::Some(names) => names.iter().any(is_false_claim),
        NamedApis::All => true,
    }
}

async fn is_helm_3(workshop: &Workshop) -> bool {
    let ask = async || {
        let mut command = command(workshop).await?;
        command.args(["version", "--short"]);
        workshop.run(command, "").await.map(|printed| printed.is_ok_and(|version| version.starts_with(b"v3.")))
    };
    workshop.tools.is_helm_3.get_or_try_init(ask).await.is_ok_and(|is_three| *is_three)
}

fn unmapped_kinds(stderr: &str) -> impl Iterator<Item = Resource> {
    stderr.split("no matches for kind \"").skip(1).filter_map(|rest| {
        let (kind, rest) = rest.split_once("\" in version \"")?;
        Resource::guess(&format!("{}/{kind}", rest.split('"').next()?).parse().ok()?)
    })
}

/// Helm's error, placed at the first template that it names.
fn explain(job: &Job, chart: &Chart, stderr: &str) -> Diagnostic {
    let error = last_error(stderr).split("\n\nUse --debug").next().unwrap_or_default();
    let words: Vec<_> = error.split_whitespace().collect();
    let template =
        words.iter().map(|word| word.trim_matches(['(', ')', ':', '"'])).find(|word| word.contains("/templates/"));
    let place = template.map(|word| {
        let mut parts = word.split(':');
        let file = parts.next().unwrap_or_default().into();
        let mut number = || parts.next().and_then(|number| number.parse().ok());
        on_disk(job, Place { file, line: number(), column: number() })
    });
    let hint = match error.contains("requires kubeVersion") {
        true => format!("take a version of the chart that supports this cluster{}", job.input.newer_to_try()),
        false => format!("correct the template, or the values at {}", job.input.declared.place("spec.values")),
    };
    let message =
        format!("the chart {} of {} does not render: {}", chart.name, job.input.declared.addon.name(), words.join(" "));
    Diagnostic::new(message).at(place.unwrap_or_else(|| job.input.declared.place("spec.source.chart"))).hint(hint)
}

/// Turns Helm's `chart/templates/x.yaml` into the user's path, for a chart in a local folder.
fn on_disk(job: &Job, place: Place) -> Place {
    let source = &job.input.declared.addon.spec.source;
    let within = place.file.split_once('/').map(|(_, within)| Path::new(within));
    let local = source.local_path().filter(|_| job.input.sealed.is_none()).zip(within);
    let file = local.map(|(chart, within)| job.input.base.join(chart).join(within)).filter(|file| file.is_file());
    match file {
        Some(file) => {
            Place { file: file.components().collect::<std::path::PathBuf>().to_string_lossy().into(), ..place }
        }
        None => place,
    }
}
