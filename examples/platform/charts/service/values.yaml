replicas: 1
serviceType: ClusterIP
certificate: false
password: false
# How long a pod takes to start in the sandbox.
startUp: 500ms
