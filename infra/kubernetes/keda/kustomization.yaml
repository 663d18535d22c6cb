# The base, with nodes that follow demand. It needs KEDA and the Prometheus Operator.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: heddle
resources:
  - ../base
  - scaler.yaml
