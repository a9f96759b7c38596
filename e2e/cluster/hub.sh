# shellcheck shell=bash
# The hub: the cluster's certificates, control plane, DNS and S3 server.

new_key() { openssl ecparam -name prime256v1 -genkey -noout -out "$1"; }

# issue NAME SUBJECT [ALT_NAMES]
issue() {
  new_key "$PKI/$1.key"
  openssl req -x509 -new -key "$PKI/$1.key" -subj "$2" -days 30 -out "$PKI/$1.crt" \
    -CA "$PKI/ca.crt" -CAkey "$PKI/ca.key" -addext basicConstraints=CA:FALSE \
    -addext extendedKeyUsage=serverAuth,clientAuth ${3:+-addext "subjectAltName=$3"} 2>>"$LOGS/hub.log"
}

# identity NAME SUBJECT [ALT_NAMES]: a certificate and the kubeconfig that uses it.
identity() {
  issue "$@"
  cat >"$RUN/$1.conf" <<YAML
apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: $1}}]
clusters: [{name: test, cluster: {server: "$API_URL", certificate-authority: "$PKI/ca.crt"}}]
users: [{name: $1, user: {client-certificate: "$PKI/$1.crt", client-key: "$PKI/$1.key"}}]
YAML
}

make_pki() {
  mkdir "$PKI"
  new_key "$PKI/ca.key"
  new_key "$PKI/tokens.key"
  openssl req -x509 -new -key "$PKI/ca.key" -subj /CN=test-cluster -days 30 -out "$PKI/ca.crt" \
    -addext keyUsage=critical,keyCertSign,digitalSignature
  local svc=kubernetes.default.svc
  issue apiserver /CN=kube-apiserver \
    "IP:$HUB_IP,IP:$API_SERVICE_IP,DNS:kubernetes,DNS:kubernetes.default,DNS:$svc,DNS:$svc.cluster.local"
  identity admin /O=system:masters/CN=admin
  identity controller-manager /CN=system:kube-controller-manager
  identity scheduler /CN=system:kube-scheduler
  identity proxy /CN=system:kube-proxy
}

start_hub() {
  echo "nameserver $HUB_IP" >"$RUN/resolv.conf"
  box_start hub
  on_net hub ip -batch - <<IP
link add lan address 02:00:00:77:00:01 type bridge
address add $HUB_IP/24 dev lan
link set lan up
IP
  on_net hub sysctl -qw net.ipv4.ip_forward=1
}

start_control_plane() {
  # etcd keeps its data in memory: it need not outlive the hub, and fsync is slow.
  mkdir "$RUN/hub/etcd"
  in_box hub mount -t tmpfs -o mode=700 tmpfs "$RUN/hub/etcd"
  daemon hub etcd etcd --data-dir "$RUN/hub/etcd" --logger zap --log-level warn \
    --heartbeat-interval 20 --election-timeout 200 \
    --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379
  make_pki
  await 30 etcd on_net hub curl -fsS --noproxy '*' -m 2 http://127.0.0.1:2379/health

  # The hub runs no kube-proxy, so webhooks are called at their endpoints' addresses.
  daemon hub apiserver kube-apiserver --etcd-servers http://127.0.0.1:2379 \
    --bind-address "$HUB_IP" --advertise-address "$HUB_IP" \
    --service-cluster-ip-range "$SERVICE_NET" --enable-aggregator-routing \
    --tls-cert-file "$PKI/apiserver.crt" --tls-private-key-file "$PKI/apiserver.key" \
    --client-ca-file "$PKI/ca.crt" --authorization-mode Node,RBAC \
    --enable-admission-plugins NodeRestriction,OwnerReferencesPermissionEnforcement \
    --service-account-issuer https://kubernetes.default.svc.cluster.local \
    --service-account-key-file "$PKI/tokens.key" \
    --service-account-signing-key-file "$PKI/tokens.key" \
    --kubelet-certificate-authority "$PKI/ca.crt" --kubelet-preferred-address-types InternalIP \
    --kubelet-client-certificate "$PKI/admin.crt" --kubelet-client-key "$PKI/admin.key" \
    --default-not-ready-toleration-seconds 10 --default-unreachable-toleration-seconds 10
  await 90 "the API server" on_net hub curl -fsS --noproxy '*' -m 2 --cacert "$PKI/ca.crt" \
    "$API_URL/readyz"

  # A silent node is NotReady after 20 s; its pods are evicted 10 s later.
  daemon hub controller-manager kube-controller-manager --kubeconfig "$RUN/controller-manager.conf" \
    --leader-elect=false --secure-port 0 --use-service-account-credentials \
    --service-account-private-key-file "$PKI/tokens.key" --root-ca-file "$PKI/ca.crt" \
    --flex-volume-plugin-dir "$RUN/hub/flexvolume" --kube-api-qps 200 --kube-api-burst 400 \
    --node-monitor-period 2s --node-monitor-grace-period 20s
  daemon hub scheduler kube-scheduler --kubeconfig "$RUN/scheduler.conf" \
    --leader-elect=false --secure-port 0

  # Names outside the cluster's domain get NXDOMAIN at once.
  cat >"$RUN/hub/Corefile" <<CONF
cluster.local in-addr.arpa {
  bind $HUB_IP
  kubernetes {
    kubeconfig $RUN/admin.conf test
  }
}
. {
  bind $HUB_IP
  template ANY ANY {
    rcode NXDOMAIN
  }
}
CONF
  daemon hub dns coredns -conf "$RUN/hub/Corefile"
}

s3_curl() {
  on_net hub curl -fsS --noproxy '*' -m 5 --aws-sigv4 "aws:amz:$S3_REGION:s3" \
    --user "$S3_KEY:$S3_SECRET" -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' "$@"
}

start_s3() {
  S3_KEY=$(openssl rand -hex 12)
  S3_SECRET=$(openssl rand -hex 32)
  echo "$S3_KEY $S3_SECRET" >"$RUN/s3-keys"
  daemon hub s3 env MINIO_ROOT_USER="$S3_KEY" MINIO_ROOT_PASSWORD="$S3_SECRET" \
    MINIO_UPDATE=off MINIO_CALLHOME_ENABLE=off MINIO_BROWSER=off \
    minio server --quiet --address "$HUB_IP:$S3_PORT" "$RUN/hub/s3"
}

# The server counts as ready once it has stored an object.
await_s3() {
  await 90 "the S3 server" s3_curl "$S3_URL/"
  await 30 "the S3 bucket" s3_curl -X PUT "$S3_URL/$S3_BUCKET"
  await 60 "an S3 write" s3_curl -X PUT -d ready "$S3_URL/$S3_BUCKET/ready"
  s3_curl -X DELETE "$S3_URL/$S3_BUCKET/ready"
}
