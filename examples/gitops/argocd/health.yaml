# kubectl -n argocd patch configmap argocd-cm --patch-file examples/gitops/argocd/health.yaml
data:
  resource.customizations.health.sluice.dev_Workflow: &health |
    local status = obj.status or {}
    local conditions = {}
    for _, condition in ipairs(status.conditions or {}) do
      conditions[condition.type] = condition
    end
    local ready, stalled = conditions.Ready, conditions.Stalled
    if ready == nil or status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "waiting for the operator"}
    elseif stalled ~= nil and stalled.status == "True" then
      return {status = "Degraded", message = stalled.message}
    elseif ready.reason == "Suspended" then
      return {status = "Suspended", message = ready.message}
    elseif ready.status == "True" then
      return {status = "Healthy", message = ready.message}
    end
    return {status = "Progressing", message = ready.message}
  resource.customizations.health.sluice.dev_CronWorkflow: *health
  resource.customizations.health.sluice.dev_Issuer: *health
