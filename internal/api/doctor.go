package api

import "net/http"

func (a API) doctor(http.ResponseWriter, call) error {
	return problem(http.StatusNotImplemented, "NotImplemented", "this build has no doctor")
}
