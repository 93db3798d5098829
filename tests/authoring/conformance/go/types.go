package main

type Service struct {
	Spec struct {
		Selector map[string]string `json:"selector"`
	} `json:"spec"`
}

type Pod struct {
	Metadata `json:"metadata"`
}

type Metadata struct {
	Labels map[string]string `json:"labels"`
}
