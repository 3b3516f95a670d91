package cloud

import "net/http"

func (c *Cloud) putVault(in *armCall) *reply {
	body, refusal := in.object()
	switch {
	case refusal != nil:
		return refusal
	case body.text("location") == "":
		return locationRequired()
	case !body.flag("properties.enableRbacAuthorization"):
		return badParameter("The simulator serves only vaults that use Azure RBAC.")
	case c.deletedVaults[keyOf(in.id.name)]:
		return armError(http.StatusConflict, "ConflictError", "A vault with the same name already exists in deleted state.")
	}
	v, err := c.ensureVault(in.id.text)
	if err != nil {
		return armError(http.StatusBadRequest, "VaultNameNotValid", "%v", err)
	}
	c.raise(in.id, in.action)
	return &reply{status: http.StatusOK, body: v.render()}
}

const deletedVaultType = "Microsoft.KeyVault/deletedVaults"

func (c *Cloud) getDeletedVault(in *armCall) *reply {
	if !c.deletedVaults[keyOf(in.id.name)] {
		return notFound(deletedVaultType, in.id)
	}
	return jsonReply(http.StatusOK, object{"id": in.id.text, "name": in.id.name, "type": deletedVaultType, "properties": object{"location": defaultLocation}})
}

// purgeVault frees the name that a deleted vault keeps.
func (c *Cloud) purgeVault(in *armCall) *reply {
	if !c.deletedVaults[keyOf(in.id.name)] {
		return notFound(deletedVaultType, in.id)
	}
	delete(c.deletedVaults, keyOf(in.id.name))
	return &reply{status: http.StatusOK}
}
