package api

func (a API) statusRoutes() []route { return nil }
