use fitout_sandbox::Tool;
use serde_json::{Value, json};

use crate::servers::{Guard, Server, package};
use crate::support::{Ran, Scene, tool};

/// The bytes of this key spell "fitout test key, guards nothing!".
pub(crate) const KEY: &str = "AGE-SECRET-KEY-1VE5HGMM4WSS8GETNWSSXKETE9SSXWATPWFJ8XGRWDA6XS6TWVUSSDNZKAK";
const RECIPIENT: &str = "age16punt7w86uy95lz3493g42rpdesmqufusy7v67yhgqa9czlzzfmqlynchd";

/// Its pods restart when any value changes, or its random token does.
pub(crate) const TEMPLATES: &str = r#"{{ $token := randAlphaNum 16 }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
data:
  token: {{ $token | b64enc }}
  password: {{ dig "auth" "password" "none" .Values.AsMap | b64enc }}
  settings: {{ printf "hook: %s" (.Values.webhook | default "none") | b64enc }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas | default 1 }}
  selector: {matchLabels: {app: {{ .Release.Name }} } }
  template:
    metadata:
      labels: {app: {{ .Release.Name }} }
      annotations:
        token: {{ sha256sum $token }}
        values: {{ omit .Values "account" | toJson | sha256sum }}
        account: {{ .Values.account | default "none" | quote }}
    spec:
      containers: [{name: main, image: 'app:{{ .Chart.Version }}'}]
"#;

/// A repository with the chart `app` in the versions 1.0.0 and 1.1.0.
pub(crate) fn repository() -> Server {
    let server = Server::without_tls(Guard::Open);
    for version in ["1.0.0", "1.1.0"] {
        server.add_chart("app", version, &package("app", version, &[("templates/all.yaml", TEMPLATES.as_bytes())]));
    }
    server
}

impl Scene {
    /// A chart in `folder`, named after it.
    pub(crate) fn local_chart(&self, folder: &str, templates: &str) -> &Self {
        let name = folder.rsplit('/').next().unwrap();
        self.write(&format!("{folder}/Chart.yaml"), &format!("{{apiVersion: v2, name: {name}, version: 1.0.0}}"));
        self.write(&format!("{folder}/templates/all.yaml"), templates)
    }

    pub(crate) fn encrypt(&self, file: &str, text: &str) -> &Self {
        self.write(file, text);
        Ran::of(&mut self.program(tool(Tool::Sops), &format!("encrypt --age {RECIPIENT} -i {file}"))).ok();
        self
    }

    pub(crate) fn helm_3(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.program(tool(Tool::Helm3), &format!("-n $ID {arguments}"))).ok()
    }

    pub(crate) fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.path().join(file)).unwrap()
    }

    /// Fitout with a cache of its own, since other tests' servers may have had the same port.
    pub(crate) fn fresh(&self, arguments: &str) -> Ran {
        tool(Tool::Helmfile);
        Ran::of(&mut self.with_own_cache(arguments))
    }

    /// Takes over what runs with the files in `out`, and proves that nothing changes.
    #[track_caller]
    pub(crate) fn assert_moves_in(&self, count: usize) {
        let workloads = || {
            self.kubectl("rollout status deployment");
            self.kubectl("get pods,replicasets -o jsonpath={.items[*].metadata.uid}")
        };
        let before = workloads();
        self.fresh("check out").ok();
        let plan = self.fresh("plan out -o json").ok().json();
        let addons = plan["addons"].as_array().unwrap();
        assert_eq!(addons.len(), count);
        for addon in addons {
            let steps = addon["steps"].as_array().unwrap();
            let is_harmless = |step: &Value| step["action"] == "Adopt" && step["changes"] == json!([]);
            assert!(addon["action"] == "Adopt" && addon["issues"] == json!([]), "{addon:#}");
            assert!(!steps.is_empty() && steps.iter().all(is_harmless), "{addon:#}");
        }
        self.fresh("apply out").ok().says(&format!("{count} adopted"));
        assert_eq!(workloads(), before);
        self.fresh("plan out --exit-code").ok().says("No changes");
    }

    /// Moves the add-on of the release `name` from version 1.0.0 of its chart to 1.1.0.
    #[track_caller]
    pub(crate) fn assert_upgrades(&self, name: &str) {
        let (file, secret) = (format!("out/{name}.yaml"), format!("secret/{name}"));
        let kept = || ["password", "settings"].map(|key| self.get(&secret)["data"][key].take());
        let before = kept();
        self.write(&file, &self.read(&file).replace("1.0.0", "1.1.0"));
        self.fresh("apply out").ok().says("1 upgraded");
        let pod = self.get(&format!("deployment/{name}"))["spec"]["template"]["spec"].take();
        assert_eq!(pod["containers"][0]["image"], "app:1.1.0");
        assert_eq!(kept(), before);
    }
}

impl Ran {
    /// An item of the `List` that `-o json` printed.
    #[track_caller]
    pub(crate) fn item(&self, name: &str) -> Value {
        let found = self.json()["items"].as_array().unwrap().iter().find(|it| it["metadata"]["name"] == name).cloned();
        found.unwrap_or_else(|| panic!("there is no {name} in\n{}", self.text()))
    }

    #[track_caller]
    pub(crate) fn spec(&self, name: &str) -> Value {
        self.item(name)["spec"].take()
    }

    pub(crate) fn names(&self) -> Vec<String> {
        let name = |item: &Value| item["metadata"]["name"].as_str().unwrap().to_owned();
        self.json()["items"].as_array().unwrap().iter().map(name).collect()
    }
}
