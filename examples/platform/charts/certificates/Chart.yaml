apiVersion: v2
name: certificates
version: 1.3.0
