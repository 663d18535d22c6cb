# Replicas and nodes. Redis, RabbitMQ and S3 are yours to provide: the Secret "heddle" has their settings.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: heddle
resources:
  - scheduler.yaml
  - node.yaml
images:
  # Set newName to where you have pushed the image of infra/Dockerfile.
  - name: heddle
    newName: heddle
    newTag: 0.1.0
