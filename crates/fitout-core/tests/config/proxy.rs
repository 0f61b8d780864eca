use serde_json::json;

use crate::{applied, config, pod_under, workload, yaml};

#[test]
fn each_variable_is_set_once_and_a_charts_exclusions_stay() {
    let pod = pod_under(
        "proxy: {httpsProxy: 'http://p:1', noProxy: '.svc, 10.0.0.0/8'}",
        "containers:
          - name: main
            env:
              - {name: HTTPS_PROXY, valueFrom: {secretKeyRef: {name: a, key: b}}}
              - {name: no_proxy, value: 'cache,.svc'}
              - {name: HTTPS_PROXY, value: ''}",
    );
    let expected = "
      - {name: HTTPS_PROXY, value: 'http://p:1'}
      - {name: no_proxy, value: '.svc,10.0.0.0/8,cache'}
      - {name: NO_PROXY, value: '.svc,10.0.0.0/8,cache'}
      - {name: https_proxy, value: 'http://p:1'}";
    assert_eq!(pod["containers"][0]["env"], yaml(expected));
}

#[test]
fn the_bundle_is_mounted_beside_the_roots_that_a_container_has() {
    let pem = "-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n";
    let pod = "containers: [{name: a}, {name: b, env: [{name: SSL_CERT_DIR, value: /own}]}]";
    let spec = json!({"proxy": {"caBundle": pem}}).to_string();
    let template = &applied(&spec, &[workload("Deployment", "web", pod)])[0]["spec"]["template"];
    assert_eq!(template["metadata"]["annotations"]["fitout.dev/proxy-ca"], pem);
    let (volume, containers) = (&template["spec"]["volumes"][0], &template["spec"]["containers"]);
    assert_eq!(
        volume["downwardAPI"]["items"][0]["fieldRef"]["fieldPath"],
        "metadata.annotations['fitout.dev/proxy-ca']"
    );
    assert_eq!(containers[0]["volumeMounts"][0]["name"], volume["name"]);
    assert_eq!(containers[0]["volumeMounts"][0]["mountPath"], "/etc/fitout-proxy-ca");
    assert_eq!(containers[0]["env"][0]["value"], "/etc/ssl/certs:/etc/pki/tls/certs:/etc/fitout-proxy-ca");
    assert_eq!(containers[1]["env"][0]["value"], "/own:/etc/fitout-proxy-ca");

    let encoded = "LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUIKLS0tLS1FTkQgQ0VSVElGSUNBVEUtLS0tLQo=";
    assert_eq!(config(&format!("proxy: {{caBundle: {encoded}}}")), config(&spec));
}

#[test]
fn exclusions_must_cover_services_and_the_api_server() {
    let cases = [
        ("", "10.96.0.1", ".svc 10.96.0.1"),
        ("*", "10.96.0.1", ""),
        (".svc,10.96.0.0/12", "10.96.0.1", ""),
        ("svc, 10.96.0.1", "10.96.0.1", ""),
        (".svc.cluster.local,10.96.0.1:443", "10.96.0.1", ".svc"),
        (".svc,10.96.0.10,10.97.0.0/16,fd00::/8", "10.96.0.1", "10.96.0.1"),
        (".svc,$(KUBERNETES_SERVICE_HOST)", "10.96.0.1", ""),
        (".svc,fd00::/108", "fd00::1", ""),
    ];
    for (no_proxy, address, gaps) in cases {
        let proxy = config(&format!("proxy: {{httpProxy: 'http://p', noProxy: '{no_proxy}'}}")).proxy.unwrap();
        assert_eq!(proxy.gaps(address.parse().ok()).join(" "), gaps, "{no_proxy}");
    }
}

#[test]
fn exclusions_that_are_looked_up_stay() {
    let from = "valueFrom: {configMapKeyRef: {name: a, key: b}}";
    let pod = format!("containers: [{{name: main, env: [{{name: no_proxy, value: x}}, {{name: NO_PROXY, {from}}}]}}]");
    let variables = &pod_under("proxy: {httpsProxy: 'http://p:1', noProxy: .svc}", &pod)["containers"][0]["env"];
    assert_eq!(variables[0], yaml(&format!("{{name: FITOUT_OWN_NO_PROXY, {from}}}")));
    assert_eq!(variables[1], yaml("{name: no_proxy, value: '.svc,x,$(FITOUT_OWN_NO_PROXY)'}"));
}
