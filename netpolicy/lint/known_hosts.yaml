# Hosts that `egress check` knows. A * stands for any text, dots included.

# The names of cloud metadata services.
metadata:
  - instance-data
  - instance-data.ec2.internal
  - instance-data.*.compute.internal
  - metadata
  - metadata.goog
  - metadata.google.internal
  - metadata.platformequinix.com
  - metadata.tencentyun.com

# Public resolvers that take DNS over HTTPS or TLS. A lookup carries data to any zone's owner.
resolver:
  - cloudflare-dns.com
  - "*.cloudflare-dns.com"
  - one.one.one.one
  - dns.google
  - dns.google.com
  - dns*.quad9.net
  - doh.opendns.com
  - doh.familyshield.opendns.com
  - dns.nextdns.io
  - "*.dns.nextdns.io"
  - dns.adguard.com
  - "*.adguard-dns.com"
  - doh.cleanbrowsing.org
  - dns.mullvad.net
  - freedns.controld.com
  - dns.alidns.com
  - doh.pub
  - 1.1.1.1
  - 1.0.0.1
  - 8.8.8.8
  - 8.8.4.4
  - 9.9.9.9
  - 149.112.112.112
  - 208.67.222.222
  - 208.67.220.220
  - "2606:4700:4700::1111"
  - "2606:4700:4700::1001"
  - "2001:4860:4860::8888"
  - "2001:4860:4860::8844"
  - "2620:fe::fe"

# Where anyone can see the requests that arrive, so that even a download's path reaches them.
receives:
  - webhook.site
  - "*.webhook.site"
  - "*.m.pipedream.net"
  - "*.requestcatcher.com"
  - "*.beeceptor.com"
  - "*.oastify.com"
  - "*.burpcollaborator.net"
  - "*.oast.fun"
  - "*.oast.pro"
  - "*.ngrok.io"
  - "*.ngrok.app"
  - "*.ngrok-free.app"
  - "*.trycloudflare.com"
  - "*.loca.lt"
  - "*.nip.io"
  - "*.sslip.io"
  - ntfy.sh
  - api.telegram.org
  - script.google.com
  - s3.amazonaws.com
  - s3.*.amazonaws.com
  - storage.googleapis.com

# Where anyone can open an account, and publish or store what is sent with its key.
publishes:
  - github.com
  - api.github.com
  - gist.github.com
  - uploads.github.com
  - ghcr.io
  - gitlab.com
  - bitbucket.org
  - codeberg.org
  - huggingface.co
  - registry-1.docker.io
  - quay.io
  - pypi.org
  - test.pypi.org
  - upload.pypi.org
  - crates.io
  - rubygems.org
  - pastebin.com
  - dpaste.com
  - paste.rs
  - 0x0.st
  - file.io
  - transfer.sh
  - discord.com
  - slack.com
  - hooks.slack.com
  - api.dropboxapi.com
  - content.dropboxapi.com
  - docs.google.com
  - drive.google.com
  - www.googleapis.com
  - graph.microsoft.com
  - sentry.io
  - api.anthropic.com
  - api.openai.com
