lockfileVersion: '9.0'

settings:
  autoInstallPeers: true
  excludeLinksFromLockfile: false

importers:

  .:
    dependencies:
      top:
        specifier: 1.0.0
        version: 1.0.0

packages:

  '@demo/middle@1.0.0':
    resolution: {integrity: sha512-pZ7j1yW+uooCx9cHnvDsvWqlhhZUOybqr5DxGTBBesQIr3DwTXel5+lz7b9/77bHApAXZOiUJ74UFlQNCMgVSw==}

  leaf@0.9.0:
    resolution: {integrity: sha512-03zh0OS0WXkW7D+pQDUMoQkoh7YeTzNKOtgbzEYPQIWVAxMZVXO9Cy5DWMSY27ifzC8DeeMYIVFU0K8Aqtsk4w==}

  leaf@1.0.0:
    resolution: {integrity: sha512-j9E0lJYh4nYZFJJqCcZZUtP84fGj9jjgAGp+S3mRVtVWkhxeNYpiTOMEG6aPDzW/SjCp6wVAwe9hq4ZT1YcvTQ==}

  top@1.0.0:
    resolution: {integrity: sha512-TCWO6sty5xc5q2lI97G3w3gaflTrrPO21gBUkykZTMqQFHYxMjAP334ALiafnKsEhm6763HoaSI3xZ6bEAXMPg==}

snapshots:

  '@demo/middle@1.0.0':
    dependencies:
      leaf: 1.0.0

  leaf@0.9.0: {}

  leaf@1.0.0: {}

  top@1.0.0:
    dependencies:
      '@demo/middle': 1.0.0
      leaf: 0.9.0
