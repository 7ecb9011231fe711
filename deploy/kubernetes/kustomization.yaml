# Needs your images and three secrets: see docs/deploying.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: splatkiln
resources: [output.yaml, server.yaml, worker.yaml]
images:
  - {name: splatkiln-server, newName: registry.example/splatkiln-server, newTag: 0.2.0}
  - {name: splatkiln-worker, newName: registry.example/splatkiln-worker, newTag: 0.2.0}
patches:
  - {path: pod.yaml, target: {kind: Deployment}}
