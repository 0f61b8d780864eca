apiVersion: v2
name: service
version: 0.3.0
