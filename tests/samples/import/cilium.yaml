apiVersion: cilium.io/v2
kind: CiliumNetworkPolicy
metadata:
  name: builder
spec:
  endpointSelector:
    matchLabels: {app: builder}
  egress:
    - toEndpoints:
        - matchLabels: {k8s-app: kube-dns}
      toPorts:
        - ports: [{port: "53", protocol: ANY}]
          rules:
            dns: [{matchPattern: "*"}]
    - toFQDNs:
        - matchName: files.example.com
        - matchPattern: "*.cdn.example.org"
      toPorts:
        - ports: [{port: "443", protocol: TCP}]
    - toFQDNs: [{matchName: api.example.com}]
      toPorts:
        - ports: [{port: "80"}]
          rules:
            http: [{method: GET|POST, path: /v1/.*}]
  egressDeny:
    - toCIDR: [192.175.48.64/26]
