serviceType: LoadBalancer
certificate: true
startUp: 1500ms
