#!/bin/sh
# The `helm` that Helmfile gets from `fitout import`: it decrypts nothing, and downloads no chart from a registry.
case "$1 $2" in
"secrets "*)
    : >"$FITOUT_SAW_SECRETS"
    sed -E -e '/^sops:/,$d' \
        -e "s/\"?ENC\[AES256_GCM,[^]]*type:(int|float)\]\"?/$FITOUT_NUMBER/g" \
        -e "s/\"?ENC\[AES256_GCM,[^]]*type:bool\]\"?/$FITOUT_BOOLEAN/g" \
        -e "s/ENC\[AES256_GCM,[^]]*\]/$FITOUT_TEXT/g" "$3"
    ;;
"pull oci://"*)
    [ "$3" = --destination ] || exec "$FITOUT_HELM" "$@"
    mkdir -p "$4/chart" && echo '{apiVersion: v2, name: chart, version: 0.0.0}' >"$4/chart/Chart.yaml"
    ;;
*)
    exec "$FITOUT_HELM" "$@"
    ;;
esac
